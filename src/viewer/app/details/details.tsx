import { useLayoutEffect, useRef } from 'preact/hooks';
import { showsSource } from '../conversation/body.js';
import { figuresText, lookOf, shortName } from '../spans/look.js';
import type { SpanNode } from '../state/run-data.js';
import { chosenTab, nextOf, select, selected, selection, view } from '../state/selection.js';
import { allTurns, turnNumberOf } from '../state/turns.js';
import { Clipped } from '../ui/clipped.js';
import { dotted } from '../ui/format.js';
import { Tabs } from '../ui/tabs.js';
import { missingContentOf, type Panel, panelsOf } from './panels.js';

const WITH_MESSAGES = ['Turn', 'Call', 'Conversation', 'Tools'];

export function toggleReading(): void {
  view.value = view.value === 'reading' ? 'spans' : 'reading';
  // The waterfall cannot keep the focus while it is hidden.
  queueMicrotask(() => document.getElementById(view.value === 'reading' ? 'panel' : 'tree')?.focus());
}

/** Goes to the next turn of the run, or to the one before. */
export function stepTurn(step: 1 | -1): void {
  const node = selected.value;
  const turns = node?.trace.run.derived(allTurns) ?? [];
  if (node?.span.isTurn) select(turns[turns.indexOf(node) + step], 'jump');
  else select(step > 0 ? nextOf(turns) : turns.findLast(({ span }) => span.start <= (node?.span.start ?? 0)), 'jump');
}

export function Details() {
  const node = selected.value;
  return (
    <aside id="details" aria-label="The selected span">
      {node ? (
        <SpanDetails node={node} />
      ) : (
        <p class="alert yellow" role="alert">
          This run has no span with the id {selection.value?.spanId}.{' '}
          {selection.value?.traceId ? 'Its trace has been dropped.' : 'The link may be for another run.'}
        </p>
      )}
    </aside>
  );
}

function SpanDetails({ node }: { node: SpanNode }) {
  const { span } = node;
  const panels = panelsOf(node);
  // When an update adds a tab, the open tab stays open.
  const last = useRef<{ selection: unknown; chosen: unknown; name: string }>(undefined);
  const isSame = last.current?.selection === selection.value && last.current?.chosen === chosenTab.value;
  const wanted = isSame ? last.current?.name : chosenTab.value;
  const panel = panels.find(({ name }) => name === wanted) ?? (panels[0] as Panel);
  last.current = { selection: selection.value, chosen: chosenTab.value, name: panel.name };

  const scroller = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => reveal(scroller.current), [selection.value, panel.name]);

  const number = turnNumberOf(node);
  const missing = missingContentOf(node);
  const alerts = span.notes.filter(
    ({ tone, badge }) => tone === 'finding' || tone === 'red' || badge === 'fallback' || badge === 'cancelled',
  );
  const adviceOn = (key?: string) =>
    node.trace.run.overview.findings.rows.find((finding) => finding.key === key)?.advice;
  return (
    <>
      <div class="title">
        <h2 class={lookOf(span)}>
          {number ? <b class="number">Turn {number}</b> : <i class="dot" />}
          <span class="name" title={span.name}>
            {shortName(span)}
          </span>
        </h2>
        <Controls hasMessages={WITH_MESSAGES.includes(panel.name)} />
        <p class="dim">
          {dotted(figuresText(span), span.isTurn && !number && 'not a turn: it never reached the provider')}
        </p>
      </div>
      {missing && (
        <p id="no-content" class="alert dim">
          {missing}
        </p>
      )}
      <Tabs
        label="Details"
        tabs={panels}
        open={panel.name}
        choose={(name) => {
          last.current = undefined;
          chosenTab.value = name;
          selection.value = selection.value && { ...selection.value, by: 'step' };
        }}
      />
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: The keyboard has to be able to scroll it. */}
      <div id="panel" ref={scroller} class="scroller" role="tabpanel" aria-label={panel.name} tabIndex={0}>
        <div key={`${span.id} ${panel.name}`} class="stack">
          {panel.name !== 'Events' &&
            alerts.map(({ tone, text, finding }, at) => (
              <div key={at} class={`alert ${tone}`}>
                <Clipped text={text} />
                {finding && <small>{adviceOn(finding)}</small>}
              </div>
            ))}
          {panel.draw()}
        </div>
      </div>
    </>
  );
}

/** A panel opens at its top, unless the reader came for a change, a match or one turn of many. */
function reveal(panel: HTMLElement | null): void {
  if (!panel) return;
  panel.scrollTop = 0;
  const turn = panel.querySelector('.turn[aria-current=true]');
  const target = turn ?? (selection.value?.atChange && panel.querySelector('del, ins')) ?? panel.querySelector('mark');
  if (!target) return;
  const below = target.getBoundingClientRect().top - panel.getBoundingClientRect().top;
  if (turn) panel.scrollTop = below;
  else if (below > panel.clientHeight - 40) panel.scrollTop = below - panel.clientHeight / 2;
}

const Controls = ({ hasMessages }: { hasMessages: boolean }) => (
  <div class="controls">
    <button
      type="button"
      class="quiet"
      aria-label="Previous turn"
      title="Previous turn. Key: ["
      onClick={() => stepTurn(-1)}
    >
      ‹
    </button>
    <button type="button" class="quiet" aria-label="Next turn" title="Next turn. Key: ]" onClick={() => stepTurn(1)}>
      ›
    </button>
    {hasMessages && (
      <button
        type="button"
        class="quiet"
        aria-pressed={showsSource.value}
        title="Show each text exactly as it was sent"
        onClick={() => {
          showsSource.value = !showsSource.value;
        }}
      >
        Source
      </button>
    )}
    <button
      type="button"
      class="quiet"
      aria-pressed={view.value === 'reading'}
      title="Fill the window. Key: f"
      onClick={toggleReading}
    >
      Expand
    </button>
  </div>
);
