import { APP_OBSERVERS } from '../../adapters/config/layers.js';
import { type Attempt, Call } from '../../call/call.js';
import { CANCELLED } from '../../call/ending.js';
import { type OpenCall, openCall } from '../../call/lifecycle.js';
import { CALL, CallInfo } from '../../call/protocol/call-of.js';
import { systemClock } from '../../core/clock.js';
import type { Billing, LLMResponse, Usage } from '../../core/model.js';
import type { Ending, RequestContext } from '../../core/types.js';
import { costOf } from '../../telemetry/cost/cost.js';
import type { JsonObject } from '../../wire/format.js';
import { decodeResponse } from '../../wire/formats/anthropic-messages/response.js';
import { DONE, type Run } from '../bridge/run.js';
import type { ApiMessage, Block, SdkMessage, StreamEvent } from './messages.js';

const SUBJECT = { kind: 'model', operation: 'chat', stream: true } as const;

/**
 * A request that Claude Code made in its own process. Its span stays open until `report`, and gets the real end time.
 */
export class ModelCall {
  readonly id: string | undefined;
  readonly model: string | undefined;
  /** Undefined until the call has ended. */
  ending: Ending<unknown> | undefined;
  /** False until a `message_delta` gives the final output count. A subagent's calls never get one. */
  hasOutputCount = false;
  /** Overrides the usage that the stream reported. */
  usage: Usage | undefined;
  readonly #call: Call;
  readonly #ctx: RequestContext;
  readonly #open: OpenCall;
  readonly #attempt: Attempt;
  readonly #blocks: Block[] = [];
  #wireUsage: JsonObject | undefined;
  #stopReason: string | null | undefined;
  #endedAt: number;

  constructor(agent: Run, startedAt: number, { id, model, usage }: ApiMessage) {
    const { scope } = agent.observation;
    const now = systemClock.now();
    this.id = id;
    this.model = model;
    this.#wireUsage = usage;
    this.#endedAt = now;
    const config = { provider: 'anthropic', model };
    this.#call = new Call(SUBJECT, scope, undefined, Math.min(startedAt, now));
    this.#call.useSteps({ observers: APP_OBSERVERS, middleware: [] });
    const ctx = { agentName: agent.ctx.agentName, metadata: {}, messages: [], config };
    this.#ctx = Object.assign(ctx, { [CALL]: new CallInfo(this.#call) });
    this.#open = agent.observation.enter(() => openCall(this.#call, this.#ctx));
    this.#attempt = this.#open.startAttempt().attempt;
  }

  get endedAt(): number {
    return this.#endedAt;
  }

  get hasFailed(): boolean {
    return this.ending?.status === 'error';
  }

  /** The size of the output, used to divide tokens that are known only as a total. */
  get size(): number {
    return JSON.stringify(this.#blocks.map(({ text, thinking, input }) => text ?? thinking ?? input)).length;
  }

  /** Records the HTTP status and request id from a message. A call that has started to answer had status 200. */
  addReply({ request_id: id, error_status, api_error_status }: SdkMessage): void {
    const status = this.id ? 200 : (error_status ?? api_error_status);
    const headers = new Headers(id ? { 'request-id': id } : this.#attempt.reply?.headers);
    if (status) this.#attempt.receiveHeaders({ status, headers });
  }

  addBlocks(blocks: Block[]): void {
    this.#blocks.push(...blocks);
    this.#endedAt = systemClock.now();
  }

  addEvent({ type, delta, usage = {} }: StreamEvent): void {
    this.#endedAt = systemClock.now();
    if (type === 'content_block_delta') this.#attempt.receiveChunk();
    // When a stream breaks, Claude Code closes it with its own delta, which has no stop reason.
    if (type !== 'message_delta' || !delta?.stop_reason) return;
    const counts = Object.entries(usage).filter(([, value]) => value !== null);
    this.#wireUsage = { ...this.#wireUsage, ...Object.fromEntries(counts) };
    this.#stopReason = delta.stop_reason;
    this.hasOutputCount = true;
    this.finish();
  }

  /** Only the first ending counts. A successful call ended at its last piece, and any other call ends now. */
  finish(ending: Ending<unknown> = DONE): void {
    if (!this.ending && ending.status !== 'ok') this.#endedAt = systemClock.now();
    this.ending ??= ending;
  }

  response(): LLMResponse {
    const { id, model } = this;
    const body = { id, model, content: this.#blocks, stop_reason: this.#stopReason, usage: this.#wireUsage };
    const response = decodeResponse(body)?.response as LLMResponse;
    return this.usage ? { ...response, usage: this.usage } : response;
  }

  /** The cost according to our price list. */
  listedUsd(): number | undefined {
    return costOf(this.#call, this.#ctx.config, this.response())?.usd;
  }

  /** Ends the span. `usd` is its share of the SDK's own bill. */
  report(usd?: number, isEstimated = false): void {
    const response = this.response();
    const listed = response.metadata.billing as Billing | undefined;
    if (usd !== undefined) response.metadata.billing = { ...listed, usd };
    else if (!this.hasOutputCount) response.metadata.billing = { ...listed, unlisted: 'extra' };
    if (isEstimated) response.metadata.estimatedUsage = response.usage;

    const { ending = CANCELLED } = this;
    this.#attempt.receiveResponse(response, ending.status !== 'ok' && this.#blocks.length > 0);
    this.#call.backdateEnd(this.#endedAt);
    this.#open.end(ending.status === 'ok' ? { status: 'ok', response } : ending);
  }
}
