import { crc32 } from 'node:zlib';
import type { Attributes } from '@opentelemetry/api';
import type { Call } from '../../call/call.js';
import { emit } from '../../call/protocol/emit.js';
import { type AnsweredRequest, countedUsage, estimateIn } from '../../call/report.js';
import type { CacheMiss, Message, Usage } from '../../core/model.js';
import type { ModelSubject } from '../../core/subject.js';
import { EVENT, EVENT_ATTRIBUTE } from '../events.js';
import { ATTRIBUTE } from '../names.js';
import { set } from '../spans/attributes.js';
import { type Comparison, closestTo } from './compare.js';
import { type Finding, NO_USAGE } from './finding.js';
import { type History, runOf, type SentRequest, withHistory } from './history.js';
import { instructionsIn, type Outline, outlineOf, sharesOf } from './outline.js';
import { inferredMiss, statedMiss, unusedCacheOf } from './prompt-cache.js';
import { fingerprintOf } from './system-print.js';
import { largeResultIn, toolLoopIn } from './tools.js';

export { describePrompt } from './prompt/attributes.js';

const CONTEXT = [
  ATTRIBUTE.contextToolsTokens,
  ATTRIBUTE.contextSystemTokens,
  ATTRIBUTE.contextMessagesTokens,
  ATTRIBUTE.contextToolResultsTokens,
];

/**
 * Token shares of the call's earlier answers. A middleware that asks twice does so on purpose, and the span sums both.
 */
const sharesSoFar = new WeakMap<Call, number[]>();

/** Adds the breakdown of input tokens to the call's span, and reports the call's findings. */
export function explain(call: Call, answer: AnsweredRequest): void {
  const prompt = call.adapterFor(answer.ctx).prompt(answer.ctx, Infinity);
  const { metadata } = answer.report;
  const usage = countedUsage(answer.report) ?? {};
  const stated = metadata?.cacheMiss as CacheMiss | undefined;
  const findings = [truncationOf(answer)];
  // If the provider stores the conversation, its token count includes history that is not in the request.
  if (prompt.messages.length === 0 || prompt.isPartial || usage.inputTokens === undefined) {
    report(call, answer, [statedMiss(stated), toolLoopIn(prompt.messages), ...findings]);
    return;
  }

  const outline = outlineOf(prompt, (call.subject as ModelSubject).separateInstructions ?? false);
  const earlier = sharesSoFar.get(call);
  const shares = sharesOf(outline, usage.inputTokens).map((tokens, index) => tokens + (earlier?.[index] ?? 0));
  sharesSoFar.set(call, shares);
  call.telemetry.span?.setAttributes(Object.fromEntries(CONTEXT.map((name, index) => [name, shares[index]])));

  const compared = withHistory(call, answer.ctx.agentName, (history, ofOtherRuns) => {
    const systemText = instructionsIn(prompt.messages).map(textOf).join('');
    const now = sentOf(answer, outline, systemText, history);
    const key = requestKeyOf(call, answer, outline, prompt.settings);
    const isRepeated = !earlier && history.paid.has(key);
    const isFirstOfRun = history.threads.length === 0;
    const comparison =
      closestTo(now, history.threads) ?? (isFirstOfRun ? acrossRuns(call, now, ofOtherRuns) : undefined);
    // An estimate says nothing of what was cached.
    const cached = estimateIn(answer.report) ? undefined : comparison;
    const wasted = isRepeated ? repeated(now) : unusedCacheOf(now, cached, answer.body);
    const continued = comparison?.continues ? comparison.before : undefined;
    history.addThread(now, continued);
    history.addPaid(key);
    if (isFirstOfRun || !call.scope.agent) ofOtherRuns?.addThread(now, continued);
    return [statedMiss(stated, cached && inferredMiss(now, cached, systemText)), wasted];
  });
  const ofTools = [largeResultIn(prompt.messages, outline, usage.inputTokens), toolLoopIn(prompt.messages)];
  report(call, answer, [...compared, ...ofTools, ...findings]);
}

/**
 * An inferred run ends with each answer, so the next run may continue the same conversation. `wrapAgent` runs are
 * separate jobs, so between them only a changed system prompt is a finding.
 */
function acrossRuns({ scope }: Call, now: SentRequest, ofOtherRuns: History | undefined): Comparison | undefined {
  const comparison = ofOtherRuns && closestTo(now, ofOtherRuns.threads);
  return !scope.agent || comparison?.where === 'system' ? comparison : undefined;
}

const textOf = ({ content }: Message) =>
  typeof content === 'string' ? content : content.map((part) => (part.type === 'text' ? part.text : '')).join('');

function sentOf(
  { config, report, startedAt, endedAt }: AnsweredRequest,
  outline: Outline,
  systemText: string,
  history: History,
): SentRequest {
  const hasSameSystem = ({ outline: { system } }: SentRequest) =>
    system.length === outline.system.length && system.every(({ hash }, index) => hash === outline.system[index]?.hash);
  const system = history.threads.find(hasSameSystem)?.system ?? fingerprintOf(systemText);
  return {
    provider: config?.provider,
    model: config?.model ?? '',
    outline,
    system,
    usage: { ...countedUsage(report) },
    startedAt,
    endedAt,
  };
}

const runs = { count: 0, numbers: new WeakMap<object, number>() };

/** With no agent and no inferred run, a server's requests are told apart by their traces. */
function requestKeyOf(
  { scope, telemetry }: Call,
  { config }: AnsweredRequest,
  outline: Outline,
  settings: unknown,
): string {
  const inRun = scope.agent ?? telemetry.inferredRun;
  const agent = inRun && runOf(inRun);
  if (agent && !runs.numbers.has(agent)) runs.numbers.set(agent, ++runs.count);
  const run = agent ? runs.numbers.get(agent) : telemetry.outerTraceId;
  const rest = JSON.stringify([{ ...config, tools: undefined, providerData: undefined }, settings]);
  return `${run} ${outline.hash} ${outline.size} ${crc32(rest)}`;
}

function repeated({ model }: SentRequest): Finding {
  return {
    kind: 'repeated_call',
    where: model || 'unknown',
    detail: 'keep the first answer, or add a CacheMiddleware',
    usageIfFixed: NO_USAGE,
  };
}

const LIMIT = /"(max_(?:completion_|output_)?tokens|max(?:Output)?Tokens|num_predict)"\s*:\s*\d/;

/** A limit of one token is deliberate (it asks for a label), so it is not a finding. */
function truncationOf({ config, report, body }: AnsweredRequest): Finding | undefined {
  if (report.finishReason !== 'length' || config?.maxTokens === 1) return undefined;
  const isWindow = /context_window|model_length/.test(String(report.metadata?.finishReasons));
  if (isWindow || config?.maxTokens === undefined) {
    return { kind: 'output_truncated', where: isWindow ? 'the context window' : "the model's own limit" };
  }
  return {
    kind: 'output_truncated',
    where: LIMIT.exec(body ?? '')?.[1] ?? 'maxTokens',
    detail: `the limit is ${config.maxTokens} tokens`,
  };
}

/** Each finding's waste is computed after applying the fixes of the earlier findings, so no money is counted twice. */
function report(call: Call, { ctx, config, report: said }: AnsweredRequest, candidates: (Finding | undefined)[]): void {
  const findings = candidates.filter((finding) => finding !== undefined);
  if (findings.length === 0) return;
  const { model, metadata } = said;
  const listPrice = (usage: Usage) =>
    call.telemetry.price?.(call, config, { model, usage, metadata: { serviceTier: metadata?.serviceTier } })?.usd;
  let usage = said.usage ?? {};
  const [billed, listed] = [call.telemetry.price?.(call, config, said)?.usd, listPrice(usage)];
  // The provider's own bill may be below the list's price.
  const discount = listed && billed !== undefined ? Math.min(1, billed / listed) : undefined;

  const wasteOf = (usageIfFixed: NonNullable<Finding['usageIfFixed']>) => {
    const costBeforeFix = listPrice(usage) ?? 0;
    usage = usageIfFixed(usage);
    if (discount !== undefined) return discount * Math.max(0, costBeforeFix - (listPrice(usage) ?? 0));
    return usageIfFixed === NO_USAGE && listed === undefined ? billed : undefined;
  };
  for (const { kind, where, detail, usageIfFixed } of findings) {
    const attributes: Attributes = { [EVENT_ATTRIBUTE.findingKind]: kind, [EVENT_ATTRIBUTE.findingWhere]: where };
    set(attributes, EVENT_ATTRIBUTE.findingDetail, detail);
    set(
      attributes,
      EVENT_ATTRIBUTE.findingWasted,
      usageIfFixed && !estimateIn(said) ? wasteOf(usageIfFixed) : undefined,
    );
    emit(ctx, EVENT.finding, attributes);
  }
}
