import type { Attributes } from '@opentelemetry/api';
import type { Attempt, Call } from '../../call/call.js';
import { countedUsage, estimateIn, type Report } from '../../call/report.js';
import type { Billing, LLMConfig } from '../../core/model.js';
import type { ModelSubject, Subject } from '../../core/subject.js';
import { operationOf } from '../../core/subject.js';
import type { CallContext } from '../../core/types.js';
import { withoutAccountId } from '../model-name.js';
import { ATTRIBUTE, TOKEN_COUNTS } from '../names.js';

export function spanNameOf(subject: Subject, config: LLMConfig | undefined): string {
  const name = subject.kind === 'model' ? config?.model : subject.kind === 'tool' ? subject.name : subject.agent.name;
  return name ? `${operationOf(subject)} ${withoutAccountId(name)}` : operationOf(subject);
}

/** All that is known when the call starts, so that a sampler sees it. */
export function startAttributes({ subject, scope }: Call, ctx: CallContext, config: LLMConfig | undefined): Attributes {
  // Not a spread: on Node 20, adding keys to a spread copy is slow.
  const attributes: Attributes = Object.assign({}, scope.attributes);
  const agent = subject.kind === 'agent' ? subject.agent : scope.agent;
  set(attributes, ATTRIBUTE.operation, operationOf(subject));
  set(attributes, ATTRIBUTE.agent, ctx.agentName);
  set(attributes, ATTRIBUTE.conversationId, agent?.conversationId);
  if (subject.kind === 'model') return addRequest(attributes, subject, config ?? {});
  if (subject.kind === 'agent') {
    set(attributes, ATTRIBUTE.agentDescription, subject.agent.description);
  } else {
    set(attributes, ATTRIBUTE.tool, subject.name);
    set(attributes, ATTRIBUTE.toolType, 'function');
    set(attributes, ATTRIBUTE.toolDescription, subject.description);
    set(attributes, ATTRIBUTE.toolCallId, subject.callId);
  }
  return attributes;
}

export function addRequest(attributes: Attributes, subject: ModelSubject, config: LLMConfig): Attributes {
  set(attributes, ATTRIBUTE.provider, config.provider);
  set(attributes, ATTRIBUTE.requestModel, config.model);
  set(attributes, ATTRIBUTE.serverAddress, subject.server?.address);
  set(attributes, ATTRIBUTE.serverPort, subject.server?.port);
  set(attributes, ATTRIBUTE.maxTokens, config.maxTokens);
  set(attributes, ATTRIBUTE.temperature, config.temperature);
  set(attributes, ATTRIBUTE.topP, config.topP);
  set(attributes, ATTRIBUTE.topK, config.topK);
  set(attributes, ATTRIBUTE.seed, config.seed);
  set(attributes, ATTRIBUTE.stopSequences, config.stopSequences);
  set(attributes, ATTRIBUTE.frequencyPenalty, config.frequencyPenalty);
  set(attributes, ATTRIBUTE.presencePenalty, config.presencePenalty);
  set(attributes, ATTRIBUTE.outputType, config.outputType);
  set(attributes, ATTRIBUTE.encodingFormats, subject.encodingFormats);
  set(attributes, ATTRIBUTE.conversationId, subject.conversationId);
  if (config.choiceCount !== 1) set(attributes, ATTRIBUTE.choiceCount, config.choiceCount);
  if (subject.stream) set(attributes, ATTRIBUTE.stream, true);
  if (subject.resendCount) set(attributes, ATTRIBUTE.resendCount, subject.resendCount);
  return attributes;
}

export function addResponse(attributes: Attributes, { id, model, finishReason, metadata }: Report): void {
  const { finishReasons, dimensionCount, serviceTier } = metadata ?? {};
  set(attributes, ATTRIBUTE.responseId, id);
  set(attributes, ATTRIBUTE.responseModel, model);
  set(
    attributes,
    ATTRIBUTE.finishReasons,
    Array.isArray(finishReasons) ? finishReasons : finishReason && [finishReason],
  );
  if (typeof serviceTier === 'string') set(attributes, ATTRIBUTE.serviceTier, serviceTier);
  if (typeof dimensionCount === 'number') set(attributes, ATTRIBUTE.dimensionCount, dimensionCount);
}

export function addUsage(attributes: Attributes, report: Report): void {
  const { metadata } = report;
  const usage = countedUsage(report);
  if (estimateIn(report)) attributes[ATTRIBUTE.usageEstimated] = true;
  for (const { field, attribute } of TOKEN_COUNTS) add(attributes, attribute, usage?.[field]);
  add(attributes, ATTRIBUTE.searchUnits, (metadata?.billing as Billing | undefined)?.units?.rerank_searches);
}

export function secondsToFirstChunk({ startedAt, firstChunkAt }: Attempt): number | undefined {
  return firstChunkAt === undefined ? undefined : firstChunkAt - startedAt;
}

/** Skips unknown values, so that a recorder never gets `undefined`. */
export function set(attributes: Attributes, key: string, value: Attributes[string]): void {
  if (value !== undefined && value !== '') attributes[key] = value;
}

/** Adds to a sum, which stays absent until there is something to add. */
export function add(attributes: Attributes, key: string, amount: unknown): void {
  if (isAmount(amount)) attributes[key] = Number(attributes[key] ?? 0) + amount;
}

export function isAmount(value: unknown): value is number {
  return typeof value === 'number' && value >= 0 && value < Number.POSITIVE_INFINITY;
}
