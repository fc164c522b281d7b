import { stepTurn, toggleReading } from './details/details.js';
import { toggleComparison } from './overview/header.js';
import { endSearch, foldAtCursor, goToNextNotable, moveBy } from './spans/moves.js';
import { query } from './state/search.js';
import { view } from './state/selection.js';

type Keys = Record<string, (() => void) | undefined>;

function startSearch(): void {
  view.value = 'spans';
  // The field is hidden while the conversation fills the window, until the next render.
  queueMicrotask(() => document.querySelector<HTMLInputElement>('#search')?.select());
}

function goBack(): void {
  if (view.value === 'spans' && query.value) endSearch();
  else view.value = 'spans';
}

const ALWAYS: Keys = { c: toggleComparison, Escape: goBack };

const WITH_SPANS: Keys = {
  '/': startSearch,
  n: goToNextNotable,
  j: () => moveBy(1),
  k: () => moveBy(-1),
  f: toggleReading,
  '[': () => stepTurn(-1),
  ']': () => stepTurn(1),
};

/** Where there is text to scroll, the arrow keys scroll it. */
const ARROWS: Keys = {
  ArrowDown: () => moveBy(1),
  ArrowUp: () => moveBy(-1),
  ArrowRight: () => foldAtCursor(true),
  ArrowLeft: () => foldAtCursor(false),
};

export function onKey(event: KeyboardEvent): void {
  const { key } = event;
  const target = event.target as Element;
  // Some keyboards need AltGr for a bracket, which reports Ctrl and Alt.
  const isShortcut = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState('AltGraph');
  if (event.defaultPrevented || isShortcut || target.matches('select, #search')) return;
  const hasArrows = view.value === 'spans' && !target.closest('#details, #insights');
  const action =
    ALWAYS[key] ?? (view.value === 'compare' ? undefined : (WITH_SPANS[key] ?? (hasArrows && ARROWS[key])));
  if (!action) return;
  event.preventDefault();
  action();
}
