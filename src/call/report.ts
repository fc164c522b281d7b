import type { LLMConfig, LLMResponse, Usage } from '../core/model.js';
import type { CallContext } from '../core/types.js';

/** Where an answer came from. */
export type Source = 'provider' | 'cache' | 'coalesced' | 'replay' | 'middleware';

/** The sources that are stores. `coalesced` means that the call shared an identical call's request. */
export type StoredSource = Exclude<Source, 'provider' | 'middleware'>;

/** What a provider has reported about a request so far. */
export type Report = Partial<Pick<LLMResponse, 'id' | 'model' | 'finishReason' | 'usage' | 'metadata'>>;

/** The estimated usage, if the stream's own counts are missing. The response's `usage` is never an estimate. */
export function estimateIn(report: Report | undefined): Usage | undefined {
  return report?.metadata?.estimatedUsage as Usage | undefined;
}

/** The usage that tokens and cost are counted from. */
export function countedUsage(report: Report | undefined): Usage | undefined {
  return estimateIn(report) ?? report?.usage;
}

/** A copy of the response's figures, because outer middleware may change the response in place. */
export function reportOf({ id, model, finishReason, usage, metadata }: Report): Report {
  return { id, model, finishReason, usage: usage && { ...usage }, metadata: { ...metadata } };
}

/** A request that a model has answered. */
export interface AnsweredRequest {
  readonly ctx: CallContext;
  readonly config: LLMConfig | undefined;
  /** The text of an HTTP request. */
  readonly body?: string;
  readonly report: Report;
  readonly startedAt: number;
  readonly endedAt: number;
}
