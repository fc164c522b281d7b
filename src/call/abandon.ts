import { shared } from '../core/util/shared.js';

/** A stream that nobody has read for this long counts as abandoned. */
const ABANDON_AFTER_SECONDS = 300;
const SWEEP_SECONDS = 10;

/** Something that holds a span or a rate-limit slot open, and that the app may never finish. */
export interface Abandonable {
  /** The number of sweeps since it was last used. Undefined while it is in use. */
  idleSweeps: number | undefined;
  /** The test capture that it belongs to. */
  readonly owner: object | undefined;
  abandon(): void;
}

const open = shared('abandonable', () => ({
  items: new Set<Abandonable>(),
  stopSweeping: undefined as (() => void) | undefined,
}));

export function track(item: Abandonable): void {
  open.items.add(item);
  open.stopSweeping ??= startSweeping();
}

export function untrack(item: Abandonable): void {
  open.items.delete(item);
  if (open.items.size > 0) return;
  open.stopSweeping?.();
  open.stopSweeping = undefined;
}

/** Abandons everything that is open, or only one owner's. Newest first, so that children end before their parents. */
export function abandonAll(owner?: object): void {
  const before = [...open.items].reverse();
  const abandon = (item: Abandonable) => (owner === undefined || item.owner === owner) && item.abandon();
  before.forEach(abandon);
  // Ending a stream that has its whole answer may create a new item: an inferred run that waits for tools.
  const seen = new Set(before);
  [...open.items].filter((item) => !seen.has(item)).forEach(abandon);
}

/** Neither the timer nor the listener keeps the process alive, and both are removed when nothing is open. */
function startSweeping(): () => void {
  const timer = setInterval(sweep, SWEEP_SECONDS * 1000);
  // Outside of Node a timer may be a number.
  timer.unref?.();
  const atExit = () => abandonAll();
  process.prependListener('beforeExit', atExit);
  return () => {
    clearInterval(timer);
    process.off('beforeExit', atExit);
  };
}

function sweep(): void {
  for (const item of [...open.items].reverse()) {
    if (item.idleSweeps !== undefined && ++item.idleSweeps * SWEEP_SECONDS > ABANDON_AFTER_SECONDS) item.abandon();
  }
}
