/**
 * A tool call. It must come after the calls of earlier turns, and after the call whose end triggered it. Other calls
 * that had ended by then may belong to a separate chain, which could be slower in another run.
 */
export interface Step {
  name: string;
  start: number;
  end: number;
  /** The number of earlier model calls during which no tool ran. */
  turn: number;
  trigger?: Step;
}

/** At most this many parallel calls are compared with each other. */
const WINDOW = 1000;
/** How many calls that wait for others may be skipped. */
const LONGEST_CHAIN = 50;

/** The remaining calls, ordered by start time. */
class Remaining {
  readonly names: string[] = [];
  readonly counts = new Map<string, number>();
  readonly #stack: Step[];
  readonly #taken = new Set<Step>();

  constructor(steps: readonly Step[]) {
    this.#stack = steps.toReversed();
    for (const { name } of steps) this.counts.set(name, (this.counts.get(name) ?? 0) + 1);
  }

  /** The calls that do not wait for any other. For each name, only the one that ends first. */
  ready(): Map<string, Step> {
    const ready = new Map<string, Step>();
    for (let back = 1, waiting = 0; back <= WINDOW && waiting < LONGEST_CHAIN; back++) {
      const step = this.#stack.at(-back);
      if (!step || step.turn !== this.#stack.at(-1)?.turn) break;
      if (step.trigger && !this.#taken.has(step.trigger)) {
        waiting++;
        continue;
      }
      if (step.end < (ready.get(step.name)?.end ?? Number.POSITIVE_INFINITY)) ready.set(step.name, step);
    }
    return ready;
  }

  take(step: Step): void {
    this.#stack.splice(this.#stack.lastIndexOf(step), 1);
    this.counts.set(step.name, (this.counts.get(step.name) ?? 0) - 1);
    this.#taken.add(step);
    this.names.push(step.name);
  }
}

/**
 * Returns two lists of names, with parallel calls ordered so that the lists match as closely as possible. Each argument
 * must be ordered by start time.
 */
export function inCommonOrder(before: readonly Step[], after: readonly Step[]): [string[], string[]] {
  const [left, right] = [new Remaining(before), new Remaining(after)];
  while (left.names.length < before.length || right.names.length < after.length) {
    const [readyLeft, readyRight] = [[...left.ready().values()], right.ready()];
    const [firstRight] = readyRight.values();
    const isNew = firstRight && !left.counts.get(firstRight.name);
    const common = isNew ? undefined : readyLeft.find(({ name }) => readyRight.has(name));
    const surplus = (own: Remaining, other: Remaining, steps: Step[]) =>
      steps.find(({ name }) => (own.counts.get(name) ?? 0) > (other.counts.get(name) ?? 0));
    // Where the runs differ, a call with no match in the other run goes first, so that the later calls line up again.
    const fromRight = common ? readyRight.get(common.name) : surplus(right, left, [...readyRight.values()]);
    const fromLeft = common ?? (fromRight ? undefined : (surplus(left, right, readyLeft) ?? readyLeft[0]));
    if (fromLeft) left.take(fromLeft);
    if (fromRight) right.take(fromRight);
  }
  return [left.names, right.names];
}
