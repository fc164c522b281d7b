/* Keeps the address and the selection in step: `#<span id>`, `#2/<span id>` in the second run, or `#compare`. */
import { batch, effect, untracked } from '@preact/signals';
import { runIndex, runs, shown } from './runs.js';
import { selectFirst, selection, view } from './selection.js';

/** Browsers block a page that changes its URL as often as a held key repeats. */
const DELAY_MILLISECONDS = 200;
const COMPARE = '#compare';

function addressNow(): string | undefined {
  if (view.value === 'compare') return COMPARE;
  return selection.value && `#${runIndex.value > 0 ? `${runIndex.value + 1}/` : ''}${selection.value.spanId}`;
}

function readAddress(): void {
  const [, run = '1', spanId] = /^#(?:([1-9]\d*)\/)?(.+)$/.exec(location.hash) ?? [];
  batch(() => {
    if (location.hash === COMPARE) {
      view.value = 'compare';
      return;
    }
    if (view.value === 'compare') view.value = 'spans';
    runIndex.value = Number(run) - 1;
    selection.value = spanId === undefined ? undefined : { spanId, by: 'address' };
  });
}

export function followAddress(): void {
  readAddress();
  let last = addressNow();
  let timer: number | undefined;
  const replace = () => last !== undefined && history.replaceState(null, '', last);

  addEventListener('hashchange', () => {
    clearTimeout(timer);
    last = undefined;
    readAddress();
    last = addressNow();
  });

  effect(() => {
    const { run } = shown.value;
    if (selection.value) return;
    // The live viewer has a run for what arrives by OTLP, which may stay empty.
    const first = run?.traces.length ? run : runIndex.value === 0 && runs.value.find((each) => each?.traces.length);
    if (first) untracked(() => selectFirst(first, 'address'));
  });

  last = addressNow();
  let lastSelection = selection.value;
  effect(() => {
    const address = addressNow();
    // The page may have opened on the span that the user then jumps to. Back must not leave the page then.
    const isFirstJump = lastSelection?.by === 'address' && selection.value?.by === 'jump';
    lastSelection = selection.value;
    if ((address === last && !isFirstJump) || address === undefined) return;
    const by = address === COMPARE || last === COMPARE ? 'jump' : selection.value?.by;
    clearTimeout(timer);
    if (last !== undefined && (by === 'jump' || by === 'click')) {
      replace();
      history.pushState(null, '', address);
    } else if (by !== 'address') timer = setTimeout(replace, DELAY_MILLISECONDS);
    last = address;
  });
}
