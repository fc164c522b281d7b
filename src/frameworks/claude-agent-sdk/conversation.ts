import { CANCELLED, failure } from '../../call/ending.js';
import { systemClock } from '../../core/clock.js';
import type { Ending } from '../../core/types.js';
import { asObjects, asText } from '../../wire/shared/json.js';
import { openTool } from '../bridge/open.js';
import { type Run, toolFailure } from '../bridge/run.js';
import type { Ledger } from './ledger.js';
import { type ApiMessage, type Block, blocksOf, type SdkMessage } from './messages.js';
import { ModelCall } from './model-call.js';
import type { RunningTools } from './own-tools.js';

/** The model of a message that Claude Code wrote itself, such as an error's text. */
const SYNTHETIC = '<synthetic>';

/** The model calls and tools of one agent: the main one, or a subagent. */
export class Conversation {
  readonly run: Run;
  /** The open tools, by tool call id. */
  readonly tools = new Map<string | undefined, Run>();
  model: string | undefined;
  readonly #ledger: Ledger;
  readonly #allTools: RunningTools;
  #call: ModelCall | undefined;
  #isStreamed = false;
  /** When the next request is sent, as far as we can tell from the messages. */
  #sentAt = systemClock.now();

  constructor(run: Run, ledger: Ledger, allTools: RunningTools) {
    this.#allTools = allTools;
    this.run = run;
    this.#ledger = ledger;
    run.onEnd(() => this.turnEnded(CANCELLED));
  }

  handleMessage(message: SdkMessage): void {
    const { type, subtype, event } = message;
    this.run.idleSweeps = 0;
    if (type === 'assistant') this.#answered(message);
    else if (type === 'user') this.#toolsAnswered(blocksOf(message));
    else if (event?.type === 'message_start') this.#begin(event.message ?? {}, true);
    else if (event) this.#call?.addEvent(event);
    else if (subtype === 'api_retry') this.#fail(message);
    else if (subtype === 'init' || message.status === 'requesting') this.#sentAt = systemClock.now();
    if (subtype === 'init') this.model = message.model;
  }

  /** Ends any call or tool that is still open, since no more messages about it will come. */
  turnEnded(ending: Ending<unknown>): void {
    if (ending.status === 'ok') this.#moveOn();
    this.#call?.finish(CANCELLED);
    for (const tool of this.tools.values()) tool.abandon();
  }

  end(ending: Ending<unknown>): void {
    this.turnEnded(ending);
    this.run.end(ending);
  }

  /** A streamed call reports its own end. A non-streamed call is over when the next thing happens. */
  #moveOn(): void {
    if (!this.#isStreamed) this.#call?.finish();
  }

  #begin(message: ApiMessage, isStreamed: boolean): ModelCall {
    this.#moveOn();
    this.#call?.finish(failure('incomplete_stream', 'The stream ended before its last event'));
    this.model = message.model;
    this.#isStreamed = isStreamed;
    this.#call = new ModelCall(this.run, Math.max(this.#sentAt, this.#call?.endedAt ?? 0), message);
    this.#ledger.hold(this.#call);
    return this.#call;
  }

  /** Each block of an answer arrives as a separate message with the answer's id. */
  #answered(given: SdkMessage): void {
    const { message = {}, error } = given;
    const blocks = blocksOf(given);
    if (message.model === SYNTHETIC) {
      if (error && error !== 'max_output_tokens') this.#fail(given);
      return;
    }
    const call = this.#call && this.#call.id === message.id ? this.#call : this.#begin(message, false);
    call.addReply(given);
    call.addBlocks(blocks);
    // An answer that was not streamed comes whole.
    if (message.stop_reason) call.addEvent({ type: 'message_delta', delta: message, usage: message.usage });
    for (const block of blocks) if (block.type === 'tool_use') this.#startTool(block);
  }

  #fail(message: SdkMessage): void {
    const ending = failureOf(message);
    this.#moveOn();
    if (this.#call && !this.#call.ending) this.#call.finish(ending);
    else {
      const refused = new ModelCall(this.run, this.#sentAt, { model: this.model });
      refused.addReply(message);
      refused.finish(ending);
      refused.report();
    }
    this.#sentAt = systemClock.now() + (message.retry_delay_ms ?? 0) / 1000;
  }

  #startTool({ id, name = '', input }: Block): void {
    const { run } = this;
    const tool = run.observation.enter(() => openTool({ name, callId: id }, { parent: run, toolArguments: input }));
    for (const open of [this.tools, this.#allTools]) {
      open.set(id, tool);
      tool.onEnd(() => open.delete(id));
    }
  }

  #toolsAnswered(blocks: Block[]): void {
    this.#moveOn();
    this.#sentAt = systemClock.now();
    for (const { type, tool_use_id: id, content, is_error: hasFailed } of blocks) {
      if (type !== 'tool_result') continue;
      this.tools.get(id)?.end(hasFailed ? toolFailure(textOf(content)) : { status: 'ok', response: content });
    }
  }
}

function failureOf(message: SdkMessage): Ending<unknown> {
  const { error = 'unknown', error_status: status = message.api_error_status } = message;
  return failure(error === 'unknown' ? String(status ?? '_OTHER') : error, textOf(blocksOf(message)));
}

function textOf(content: unknown): string {
  return asText(content) ?? asText(asObjects(content)[0]?.text) ?? '';
}
