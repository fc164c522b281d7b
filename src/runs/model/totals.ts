import { EVENT } from '../../telemetry/events.js';
import { ATTRIBUTE } from '../../telemetry/names.js';
import { isCutShort, isEstimated, isOnlyRequested, isTurn, numberIn, type Span, usageOf } from './span.js';
import { UnreadCalls } from './unread.js';

const plus = (sum: number | undefined, value: number | undefined) => (value === undefined ? sum : (sum ?? 0) + value);

/** These may be billed by the search, the character or the second. */
const MAY_HAVE_NO_TOKENS = new Set<unknown>(['rerank', 'speech', 'transcription']);

/** The counts, tokens and cost of a set of calls. A sum is undefined, not 0, until a call reports a value for it. */
export class Totals {
  modelCalls = 0;
  toolCalls = 0;
  /** Tool calls that the model requested but never received a result for. */
  requestedToolCalls = 0;
  /** Model calls that spanchain's cache answered. */
  cachedCalls = 0;
  replayedCalls = 0;
  /** Model, tool and unread calls that failed. An agent may recover from these, or fail without any of them. */
  errors = 0;
  failedAgentRuns = 0;
  retries = 0;
  rateLimitWaits = 0;
  fallbacks = 0;
  inputTokens: number | undefined;
  outputTokens: number | undefined;
  cacheReadTokens: number | undefined;
  /** The cost of the calls that were paid for, plus the recorded cost of replayed calls. */
  costUsd: number | undefined;
  spentUsd: number | undefined;
  replayedUsd: number | undefined;
  savedUsd: number | undefined;
  /** The tokens that the cached calls would have used. */
  savedInputTokens: number | undefined;
  savedOutputTokens: number | undefined;
  cachedCallsWithoutCost = 0;
  cachedCallsWithoutTokens = 0;
  readonly unread = new UnreadCalls();
  /** Whether some of the run's spans are missing, so that every count is a lower bound. */
  lacksSpans = false;
  estimatedCalls = 0;
  cutShortCalls = 0;
  unpricedCalls = 0;
  partlyPricedCalls = 0;
  callsWithoutUsage = 0;
  streamWithoutUsage = false;
  #billedInputTokens = 0;

  /** The share of input that the provider read from its prompt cache. Replayed calls do not report it. */
  get cachedShare(): number | undefined {
    if (this.cacheReadTokens === undefined || this.#billedInputTokens === 0) return undefined;
    return this.cacheReadTokens / this.#billedInputTokens;
  }

  /** Whether the calls may have cost more than `costUsd`. */
  get costIsPartial(): boolean {
    return this.tokensArePartial || this.unpricedCalls + this.partlyPricedCalls > 0;
  }

  /** Whether the calls may have used more than `inputTokens` and `outputTokens`. */
  get tokensArePartial(): boolean {
    return this.lacksCalls || this.callsWithoutUsage + this.cutShortCalls > 0;
  }

  /** Whether there may have been more than `modelCalls`. */
  get lacksCalls(): boolean {
    return this.lacksSpans || this.unread.billable > 0;
  }

  /**
   * The cost and the tokens that the calls would have had without a cache. Runs are compared by this, so a warm cache
   * hides nothing.
   */
  get withoutCache(): { usd: number | undefined; input: number | undefined; output: number | undefined } {
    return {
      usd: plus(this.costUsd, this.savedUsd),
      input: plus(this.inputTokens, this.savedInputTokens),
      output: plus(this.outputTokens, this.savedOutputTokens),
    };
  }

  /** Adds the totals of other calls. Every field that holds a number is a sum. */
  merge(other: Totals): void {
    for (const [name, value] of Object.entries(other)) {
      if (typeof value === 'number') Reflect.set(this, name, value + Number(Reflect.get(this, name) ?? 0));
    }
    this.#billedInputTokens += other.#billedInputTokens;
    this.streamWithoutUsage ||= other.streamWithoutUsage;
    this.unread.merge(other.unread);
  }

  addEvents({ events }: Span): void {
    for (const { name } of events) {
      if (name === EVENT.retry) this.retries++;
      else if (name === EVENT.rateLimitWait) this.rateLimitWaits++;
      else if (name === EVENT.fallback) this.fallbacks++;
    }
  }

  addToolCall(span: Span): void {
    this.toolCalls++;
    if (isOnlyRequested(span)) this.requestedToolCalls++;
    if (span.failed) this.errors++;
  }

  addUnreadCall(span: Span): void {
    this.unread.add(span);
    if (span.failed) this.errors++;
  }

  addModelCall(span: Span): void {
    const { attributes } = span;
    const { input, output, cost } = usageOf(span);
    this.modelCalls++;
    if (span.failed) this.errors++;
    this.inputTokens = plus(this.inputTokens, input);
    this.outputTokens = plus(this.outputTokens, output);
    this.cacheReadTokens = plus(this.cacheReadTokens, numberIn(attributes, ATTRIBUTE.cacheReadTokens));
    this.#billedInputTokens += numberIn(attributes, ATTRIBUTE.inputTokens) ?? 0;
    this.costUsd = plus(this.costUsd, cost);
    this.spentUsd = plus(this.spentUsd, numberIn(attributes, ATTRIBUTE.cost));
    this.replayedUsd = plus(this.replayedUsd, numberIn(attributes, ATTRIBUTE.replayedCost));
    this.savedUsd = plus(this.savedUsd, numberIn(attributes, ATTRIBUTE.costSaved));

    const source = attributes[ATTRIBUTE.source] ?? 'provider';
    if (source === 'cache' || source === 'coalesced') this.#addCachedCall(span);
    if (isEstimated(span)) this.estimatedCalls++;
    if (source === 'provider' && isCutShort(span) && (span.failed || (input ?? output) !== undefined))
      this.cutShortCalls++;
    if (source === 'replay') this.replayedCalls++;
    if (cost !== undefined && attributes[ATTRIBUTE.costPartial] === true) this.partlyPricedCalls++;
    if (cost !== undefined || (source !== 'provider' && source !== 'replay')) return;
    if ((input ?? output ?? numberIn(attributes, ATTRIBUTE.searchUnits)) !== undefined) this.unpricedCalls++;
    else if (!span.failed) {
      this.callsWithoutUsage++;
      this.streamWithoutUsage ||=
        attributes[ATTRIBUTE.outcome] === 'ok' && attributes[ATTRIBUTE.stream] === true && isTurn(span);
    }
  }

  #addCachedCall({ attributes }: Span): void {
    const input = numberIn(attributes, ATTRIBUTE.savedInputTokens);
    const output = numberIn(attributes, ATTRIBUTE.savedOutputTokens);
    this.cachedCalls++;
    this.savedInputTokens = plus(this.savedInputTokens, input);
    this.savedOutputTokens = plus(this.savedOutputTokens, output);
    if (numberIn(attributes, ATTRIBUTE.costSaved) === undefined) this.cachedCallsWithoutCost++;
    if ((input ?? output) === undefined && !MAY_HAVE_NO_TOKENS.has(attributes[ATTRIBUTE.operation]))
      this.cachedCallsWithoutTokens++;
  }
}
