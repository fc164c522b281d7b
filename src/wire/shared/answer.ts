/** What the formats share in reading and writing an answer. */
import type { Billing, BillingUnit, CacheMiss, LLMResponse, OtherOutput, ToolCall, Usage } from '../../core/model.js';
import type { JsonObject, ResponseSummary } from '../format.js';
import { asCount, asText, unlessEmpty } from './json.js';

/** The sum of the reported counts, or undefined if none was reported. */
export function sum(...counts: unknown[]): number | undefined {
  let total: number | undefined;
  for (const value of counts) {
    const count = asCount(value);
    if (count !== undefined) total = (total ?? 0) + count;
  }
  return total;
}

/** A total minus the parts that a format reports separately. */
export function less(total: number | undefined, ...parts: unknown[]): number | undefined {
  return total === undefined ? undefined : Math.max(0, total - (sum(...parts) ?? 0));
}

export function usageOf(reported: { [Name in keyof Usage]: unknown }): Usage | undefined {
  let usage: Usage | undefined;
  for (const name of Object.keys(reported) as (keyof Usage)[]) {
    const count = asCount(reported[name]);
    if (count === undefined) continue;
    usage ??= {};
    usage[name] = count;
  }
  return usage;
}

/** The counts that are above zero. */
export function unitsOf(counts: { [Unit in BillingUnit]?: unknown }): Billing['units'] {
  const reported = Object.entries(counts).filter(([, count]) => asCount(count));
  return reported.length > 0 ? Object.fromEntries(reported) : undefined;
}

/** Whether a middleware changed the provider's counts. If it returned no usage, the provider's counts stay. */
export function usageChanged(usage: Usage | undefined, reported: Usage | undefined): usage is Usage {
  if (!usage) return false;
  return (Object.keys({ ...usage, ...reported }) as (keyof Usage)[]).some((name) => usage[name] !== reported?.[name]);
}

/** `original` with `fields` written over it. An undefined field is removed. */
export function overwrite(original: JsonObject, fields: JsonObject): JsonObject | undefined {
  return unlessEmpty({ ...original, ...fields });
}

/** Reads Anthropic's or OpenAI's cache diagnostics, if the app asked for them. A reason looks like `tools_changed`. */
export function cacheMissOf(reason: unknown, missedTokens: unknown): CacheMiss | undefined {
  const [, changed] = /^(\w{1,40})_(?:changed|compacted)$/.exec(asText(reason) ?? '') ?? [];
  const where = changed === 'input' || changed === 'context' ? 'messages' : changed;
  const tokens = asCount(missedTokens);
  return where && tokens ? { where, tokens } : undefined;
}

export interface Reported {
  id?: unknown;
  model?: unknown;
  serviceTier?: unknown;
  usage?: Usage | undefined;
  billing?: Billing | undefined;
  cacheMiss?: CacheMiss | undefined;
  finishReason?: string | undefined;
  finishReasons?: string[];
}

export function summarize(reported: Reported): ResponseSummary {
  const { id, model, serviceTier, usage, billing, finishReason, finishReasons } = reported;
  const summary: ResponseSummary = { metadata: {} };
  if (asText(id)) summary.id = asText(id);
  if (asText(model)) summary.model = asText(model);
  if (finishReason) summary.finishReason = finishReason;
  if (usage) summary.usage = usage;
  if (finishReasons?.length) summary.metadata.finishReasons = finishReasons;
  if (asText(serviceTier)) summary.metadata.serviceTier = serviceTier;
  if (billing) summary.metadata.billing = billing;
  if (reported.cacheMiss) summary.metadata.cacheMiss = reported.cacheMiss;
  return summary;
}

export interface Output {
  content: string | null;
  reasoning?: string | undefined;
  toolCalls: ToolCall[];
  other?: OtherOutput[] | undefined;
}

export function respond({ content, reasoning, toolCalls, other }: Output, reported: Reported): LLMResponse {
  const response: LLMResponse = Object.assign(summarize(reported), { content, toolCalls });
  if (reasoning) response.reasoning = reasoning;
  if (other?.length) response.metadata.otherOutput = other;
  return response;
}

/**
 * Updates the finish reason if an edit removed the last tool call or added the first, because agent loops act on it.
 */
export function finishReasonFor(reason: string | undefined, hadCalls: boolean, hasCalls: boolean): string {
  if (reason === undefined) return hasCalls ? 'tool_calls' : 'stop';
  if (reason === 'stop' && hasCalls && !hadCalls) return 'tool_calls';
  return reason === 'tool_calls' && hadCalls && !hasCalls ? 'stop' : reason;
}

/** Maps a provider's finish reasons to neutral ones. If several map to one neutral reason, `write` uses the first. */
export class FinishReasonMap {
  readonly #neutral: Map<string, string>;

  constructor(words: Record<string, string>) {
    this.#neutral = new Map(Object.entries(words));
  }

  read(word: string | undefined): string | undefined {
    return word === undefined ? undefined : (this.#neutral.get(word) ?? word);
  }

  /** Keeps the provider's `original` value if it still means `reason`. */
  write(reason: string, original?: unknown): string {
    if (typeof original === 'string' && this.read(original) === reason) return original;
    return [...this.#neutral].find(([, neutral]) => neutral === reason)?.[0] ?? reason;
  }
}

export function nowInSeconds(): number {
  return Math.floor(Date.now() / 1000);
}
