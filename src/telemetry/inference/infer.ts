/*
 * Infers an agent's run from its traffic: a response asks for tools, and a later request carries their results.
 * Inference only adds spans. It does not change requests, cache keys, `ctx.agentName` or metrics.
 */

import { type Attributes, type Context, type Link, ROOT_CONTEXT, type Tracer, trace } from '@opentelemetry/api';
import type { Call } from '../../call/call.js';
import { systemClock } from '../../core/clock.js';
import { isRetryable } from '../../core/errors.js';
import type { LLMResponse } from '../../core/model.js';
import type { RunningAgent, ToolSubject } from '../../core/subject.js';
import type { CallContext, Ending, ToolContext } from '../../core/types.js';
import type { ContentCapture } from '../content/capture.js';
import { countTowards } from '../spans/agent-totals.js';
import {
  conversationContinuedBy,
  conversationRetriedBy,
  keyOfRequest,
  keysOfReply,
  newResultsIn,
  requestsFor,
} from './link.js';
import { placeInApp } from './other-libraries.js';
import { InferredRun } from './run.js';
import { RequestedTool, resultsOf, type ToolPlace } from './tool-spans.js';
import { toolCallsOf, turnOf } from './turn.js';
import { everyWaiting, isAnyWaiting, type SentTurn, Waiting, type WaitingFor, waitingUnder } from './waiting.js';

/** Only this many of a history's last messages are used to recognise it. */
const MAX_MESSAGES = 512;

const DONE = { status: 'ok', response: undefined } as const;

/** A call's membership of an inferred run. */
interface RunMembership {
  /** Undefined where only tools are inferred, as inside `wrapAgent`. */
  readonly run: InferredRun | undefined;
  end(ending: Ending<unknown>): void;
}

const traceIdOf = (context: Context) => trace.getSpanContext(context)?.traceId;

/**
 * Finds the inferred run of a call whose span is about to start. If that gives the span a parent other than the app's
 * active span, `links` points to the active span. An agent joins no run, but its unanswered tools get spans at its end.
 */
export function joinRun(call: Call, ctx: CallContext, active: Context, tracer: Tracer, content?: ContentCapture) {
  const { subject } = call;
  if (subject.kind === 'agent')
    return { parent: active, links: undefined, end: () => endRequestedTools(subject.agent) };
  const place =
    subject.kind === 'tool' ? joinToolCall(call, ctx, active) : joinModelCall(call, ctx, active, { tracer, content });
  if (!place) return undefined;
  if (place.run) call.addTelemetry({ inferredRun: place.run.agent });
  const context = trace.getSpanContext(active);
  const links: Link[] | undefined = context && place.run && !place.run.isUnder(context) ? [{ context }] : undefined;
  return { parent: place.run?.contextIn(active) ?? active, links, end: place.end };
}

/** Counts a request towards the totals of its agents and inferred runs. Call the result once, with its end attributes. */
export function countInRuns({ scope, telemetry, outer }: Call): ((call: Attributes | undefined) => void) | undefined {
  const inferred = telemetry.inferredRun ?? outer?.call.telemetry.inferredRun ?? scope.inferredRun;
  if (!inferred) return scope.agent && countTowards(scope.agent);
  const counts = [scope.agent, inferred].flatMap((agent) => (agent ? countTowards(agent) : []));
  return (call) => {
    for (const count of counts) count(call);
  };
}

/** Undefined for a call that offers no tools and continues no run, or whose framework reports its own tools. */
function joinModelCall(
  call: Call,
  ctx: CallContext,
  active: Context,
  { tracer, content }: Pick<ToolPlace, 'tracer' | 'content'>,
): RunMembership | undefined {
  const { scope } = call;
  const adapter = call.adapterFor(ctx);
  const { reportsTools, toolsOfApp } = scope.agent ?? {};
  if ((reportsTools && !toolsOfApp?.length) || adapter.mentionsTools?.() === false) return undefined;
  const inApp = placeInApp(active, scope.capture !== undefined);
  if (!inApp) return undefined;
  const turn = turnOf(adapter.prompt(ctx, MAX_MESSAGES));
  const { speaker, previousResponseId, conversationId } = turn;
  const traceId = traceIdOf(inApp.context);
  const sent = { hashes: Uint32Array.from(turn.hashes), speaker, previousResponseId, conversationId, traceId };
  const retried = conversationRetriedBy(sent, { scope, traceId });
  const waiting = retried ?? conversationContinuedBy(turn, { scope, traceId });
  if (!waiting && !turn.offersTools) return undefined;

  const startedAt = call.startedAt ?? systemClock.now();
  const earlier = waiting?.of;
  waiting?.stop();
  if (earlier && !retried) {
    const results = resultsOf(earlier.tools, newResultsIn(turn, earlier.sent));
    for (const [index, tool] of earlier.tools.entries()) tool.draw(earlier.place, results[index], startedAt);
  }

  const startsRun = !earlier && !scope.agent && inApp.infersRun;
  const run = startsRun ? new InferredRun(tracer, scope, inApp.context, startedAt) : earlier?.run;
  call.collectOutput();
  const parent = run?.contextIn(ROOT_CONTEXT) ?? inApp.context;
  const failures = earlier?.failures ?? 0;
  const conversation = {
    run,
    sent,
    continued: retried ? undefined : earlier,
    failures,
    tracer,
    content,
    scope,
    parent,
  };
  return {
    run,
    end(ending) {
      const reply = ending.status === 'ok' ? (ending.response as LLMResponse) : call.outputSoFar?.();
      endModelCall(conversation, ending, reply);
    },
  };
}

interface Conversation extends Omit<ToolPlace, 'startedAt'> {
  readonly run: InferredRun | undefined;
  readonly sent: SentTurn;
  /** The waiting conversation whose tool results this call carries. */
  readonly continued: WaitingFor | undefined;
  /** How many calls in a row have failed before this one. */
  readonly failures: number;
}

/** Ends the run, or leaves it waiting for a next request. `reply` is the part of the answer that has arrived. */
function endModelCall(conversation: Conversation, ending: Ending<unknown>, reply: LLMResponse | undefined): void {
  const { run, sent, continued, failures: earlierFailures, ...where } = conversation;
  const place = { ...where, startedAt: systemClock.now() };
  run?.noteActivity(place.startedAt);
  const hasFailed = ending.status === 'error';
  const failures = hasFailed ? earlierFailures + 1 : 0;
  const retryKeys = hasFailed ? [keyOfRequest(sent)] : [];
  // An app may run the tools that a stream asked for even if the stream was cancelled or broke.
  const asked = reply ? toolCallsOf(reply) : [];
  const tools = asked
    .filter(({ name }) => place.scope.agent?.toolsOfApp?.includes(name) ?? true)
    .map((call) => new RequestedTool(call, place.content));
  const next = { run, place, sent, tools, ending: ending.status === 'ok' ? DONE : ending, failures };

  if (tools.length > 0) {
    const ofAgent = place.scope.agent ? [place.scope.agent] : [];
    new Waiting({ ...next, keys: [...keysOfReply(tools, reply?.id), ...ofAgent, ...retryKeys] });
  } else if (!run || !hasFailed || !(continued || mayBeRetried(ending.error))) {
    run?.end(next.ending);
  } else if (continued) {
    // After any failure the app may send the same results again, with a shorter history or to another model.
    new Waiting({ ...continued, place, ending, failures });
  } else {
    new Waiting({ ...next, keys: retryKeys });
  }
}

const mayBeRetried = (error: unknown) => isRetryable(error) || Object(error).name === 'TimeoutError';

/**
 * A tool with a real span replaces the inferred one. Returns undefined unless exactly one run asked for the tool. If
 * several did, they all run the same instrumented code, so none of them infers a span for it.
 */
function joinToolCall({ scope, subject }: Call, ctx: CallContext, active: Context): RunMembership | undefined {
  if (!isAnyWaiting()) return undefined;
  const requests = requestsFor(subject as ToolSubject, (ctx as ToolContext).args, {
    scope,
    traceId: traceIdOf(active),
  });
  const [first] = requests;
  if (!first) return undefined;
  if (requests.some(({ waiting }) => waiting !== first.waiting)) {
    for (const { tool } of requests) tool.mayHaveSpan = true;
    return undefined;
  }
  first.tool.hasSpan = true;
  return { run: first.waiting.of.run, end: first.waiting.startTool() };
}

/** Creates spans for the tools that the agent's model asked for but the agent never answered. */
function endRequestedTools(agent: RunningAgent): void {
  for (const waiting of waitingUnder(agent)) waiting.abandon();
}

/** Called before a serverless function is frozen. Runs in other traces belong to other requests, and keep waiting. */
export function endWaitingRuns(active: Context): void {
  for (const waiting of everyWaiting()) {
    const { place, sent } = waiting.of;
    if (!place.scope.agent && waiting.idleSweeps !== undefined && sent.traceId === traceIdOf(active)) waiting.abandon();
  }
}
