import { EVENT, EVENT_ATTRIBUTE } from '../../telemetry/events.js';
import type { FindingKind } from '../../telemetry/findings/finding.js';
import type { InMemoryRecorder } from '../../telemetry/metrics/in-memory-recorder.js';
import { ATTRIBUTE } from '../../telemetry/names.js';
import { type CapturedPrompts, drawPrompts } from './prompts.js';
import type { CapturedEvent, CapturedSpan } from './span-collector.js';
import { totalCost } from './total-cost.js';
import { drawTree, treeOf } from './trace-tree.js';

/** Not `instanceof`: a test runner may load this package once for its set-up file and once for the test. */
const BRAND = Symbol.for('spanchain.Telemetry');

export interface CapturedFinding {
  kind: FindingKind;
  where: string;
  detail: string | undefined;
  wastedUsd: number | undefined;
  agent: string | undefined;
}

function findingsOn({ events, attributes: { [ATTRIBUTE.agent]: agent } }: CapturedSpan): CapturedFinding[] {
  const { findingKind, findingWhere, findingDetail, findingWasted } = EVENT_ATTRIBUTE;
  return events
    .filter(({ name }) => name === EVENT.finding)
    .map(
      ({ attributes: of }) =>
        ({
          kind: of[findingKind],
          where: of[findingWhere],
          detail: of[findingDetail],
          wastedUsd: of[findingWasted],
          agent,
        }) as CapturedFinding,
    );
}

/** The result of `captureTelemetry`. It does not change afterwards. */
export class Telemetry<Result = unknown> {
  /** What the function returned. */
  readonly result: Result;
  /** What the function threw, under `expectError`. */
  readonly error: unknown;
  /** In starting order. */
  readonly spans: readonly CapturedSpan[];
  /** The events of all spans, span by span. */
  readonly events: readonly CapturedEvent[];
  /** What the model calls wasted, and why. Undefined if the capture had `explain: false`. */
  readonly findings: readonly CapturedFinding[] | undefined;
  readonly metrics: InMemoryRecorder;
  /** Undefined if the capture had `explain: false`. */
  readonly #prompts: CapturedPrompts | undefined;

  /** @internal */
  constructor(
    ending: { result: Result; error?: unknown },
    spans: readonly CapturedSpan[],
    metrics: InMemoryRecorder,
    prompts: CapturedPrompts | undefined,
  ) {
    this.result = ending.result;
    this.error = ending.error;
    this.spans = spans;
    this.events = spans.flatMap(({ events }) => events);
    this.findings = prompts ? spans.flatMap(findingsOn) : undefined;
    this.metrics = metrics;
    this.#prompts = prompts;
  }

  /** The spans as an indented tree, with tokens, errors and events but no ids or times. */
  tree(): string {
    return drawTree(treeOf(this.spans)).join('\n');
  }

  /**
   * Each agent's model, settings, system prompt and tools, as text for a snapshot. The current time and UUIDs are
   * masked. Throws if no chat call was captured, or if one was unread or still running.
   */
  prompts(): string {
    return drawPrompts(this.spans, this.#prompts);
  }

  /**
   * The total cost of the model calls. A replayed call counts at its recorded usage, and a warm cache hit at what it
   * would have cost. Throws if any cost is unknown, or if a call was unread or still running.
   */
  costUsd(): number {
    const cost = totalCost(this.spans, this.metrics.measurements);
    if ('unknown' in cost) throw new Error(`The cost is unknown: ${cost.unknown}`);
    return cost.usd;
  }
}
Object.defineProperty(Telemetry.prototype, BRAND, { value: true });

export function isTelemetry(value: unknown): value is Telemetry {
  return typeof value === 'object' && value !== null && BRAND in value;
}
