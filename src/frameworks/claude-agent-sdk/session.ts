import { CANCELLED, endingOfError, failure } from '../../call/ending.js';
import { currentScope, parentContext, runInScope } from '../../call/scope.js';
import { systemClock } from '../../core/clock.js';
import type { Ending } from '../../core/types.js';
import { ATTRIBUTE } from '../../telemetry/names.js';
import { openAgent } from '../bridge/open.js';
import { DONE, type Run } from '../bridge/run.js';
import { billReader } from './bill.js';
import { Conversation } from './conversation.js';
import { Ledger } from './ledger.js';
import { blocksOf, type SdkMessage } from './messages.js';
import { ModelCall } from './model-call.js';
import type { RunningTools } from './own-tools.js';

export interface SessionOptions {
  name: string | undefined;
  /** A query with one prompt is one run. A query with a stream of prompts may last for days, so each turn is a run. */
  hasOnePrompt: boolean;
  isResumed: boolean;
  signal: AbortSignal | undefined;
  tools: RunningTools;
}

interface Subagent {
  readonly conversation: Conversation;
  readonly taskId: string | undefined;
  readonly toolCallId: string | undefined;
  readonly isNested: boolean;
  isInBackground: boolean;
}

/** Follows the messages of one query. */
export class Session {
  readonly #options: SessionOptions;
  readonly #around = currentScope();
  readonly #context = parentContext(this.#around);
  readonly #ledger = new Ledger();
  readonly #readBill: ReturnType<typeof billReader>;
  readonly #subagents = new Set<Subagent>();
  #main: Conversation | undefined;
  /** How the latest turn ended. Undefined while a turn is in progress. */
  #ending: Ending<unknown> | undefined;

  constructor(options: SessionOptions) {
    this.#options = options;
    this.#readBill = billReader(options.isResumed);
    if (options.hasOnePrompt) this.#open();
  }

  /** The query's own run, if it has only one. */
  get run(): Run | undefined {
    return this.#main?.run;
  }

  handleMessage(message: SdkMessage): void {
    const { type, subtype } = message;
    if (subtype === 'init' || (type === 'assistant' && !message.parent_tool_use_id)) {
      this.#ending = undefined;
      this.#open();
    }
    const main = this.#main;
    if (!main) return;
    nameConversation(main.run, message.session_id);
    const subagent = this.#subagentOf(message);
    if (type === 'result') this.#turnEnded(message);
    else if (subtype === 'task_started' && message.task_type === 'local_agent') this.#startSubagent(main, message);
    else if (subtype === 'task_notification') subagent?.conversation.end(endingOfTask(message));
    else if (subagent && message.patch?.is_backgrounded) subagent.isInBackground = true;
    else (subagent?.conversation ?? (message.parent_tool_use_id ? undefined : main))?.handleMessage(message);
  }

  /** Whether the SDK sends this only because we asked for `forwardSubagentText`. */
  isForwardedText(message: SdkMessage): boolean {
    const subagent = message.parent_tool_use_id ? this.#subagentOf(message) : undefined;
    if (!subagent || subagent.isInBackground || !(message.type === 'assistant' || message.type === 'user'))
      return false;
    return (
      subagent.isNested || (message.type === 'assistant' && !blocksOf(message).some(({ type }) => type === 'tool_use'))
    );
  }

  /** Called when the messages end, or when the app stops reading them. */
  close(): void {
    this.#main?.end(this.#ending ?? CANCELLED);
  }

  /** After an error result the SDK also throws, with less detail, so the result's error wins. */
  fail(error: unknown): void {
    const failed = this.#ending?.status === 'ok' ? undefined : this.#ending;
    this.#main?.end(failed ?? endingOfError(error, this.#options.signal));
  }

  #open(): void {
    if (this.#main) return;
    const agent = { name: this.#options.name, defaultName: 'Claude Agent' };
    const run = runInScope(this.#around, this.#context, () => openAgent(agent, undefined, this.#around));
    if (!run) return;
    this.#main = new Conversation(run, this.#ledger, this.#options.tools);
    run.onEnd(() => {
      for (const { conversation } of [...this.#subagents].reverse()) conversation.end(CANCELLED);
      this.#settle(run);
      this.#main = undefined;
    });
  }

  #turnEnded(result: SdkMessage): void {
    this.#ledger.addBill(this.#readBill(result));
    this.#ending = endingOfTurn(result);
    // A subagent in the background is still spending, and another turn follows its end.
    if (!this.#main || this.#subagents.size > 0) return;
    if (!this.#options.hasOnePrompt) this.close();
    else {
      this.#main.turnEnded(this.#ending);
      this.#settle(this.#main.run);
    }
  }

  #settle(run: Run): void {
    this.#ledger.settle((model) => {
      const rest = new ModelCall(run, systemClock.now(), { model });
      rest.finish();
      return rest;
    });
  }

  #startSubagent(main: Conversation, message: SdkMessage): void {
    const { task_id: taskId, tool_use_id: toolCallId, subagent_type: name } = message;
    const all = [main, ...[...this.#subagents].map(({ conversation }) => conversation)];
    const caller = all.find(({ tools }) => tools.has(toolCallId)) ?? main;
    const parent = caller.tools.get(toolCallId) ?? caller.run;
    const run = parent.observation.enter(() => openAgent({ name: name ?? 'subagent', defaultName: '' }, parent));
    if (!run) return;
    const conversation = new Conversation(run, this.#ledger, this.#options.tools);
    const isInBackground = message.is_backgrounded === true;
    const subagent = { conversation, taskId, toolCallId, isNested: caller !== main, isInBackground };
    this.#subagents.add(subagent);
    run.onEnd(() => this.#subagents.delete(subagent));
  }

  #subagentOf({ agent_id: agentId, task_id: task, parent_tool_use_id: callId }: SdkMessage): Subagent | undefined {
    const id = task ?? agentId;
    for (const each of this.#subagents) {
      if (id === undefined ? callId && each.toolCallId === callId : each.taskId === id) return each;
    }
    return undefined;
  }
}

/** The session's id comes with its first message, after the run has begun. */
function nameConversation({ call, observation }: Run, id: string | undefined): void {
  if (!id || call.subject.kind !== 'agent' || call.subject.agent.conversationId) return;
  Object.assign(call.subject.agent, { conversationId: id });
  if (observation.scope.span !== call.scope.span) observation.scope.span?.setAttribute(ATTRIBUTE.conversationId, id);
}

function endingOfTurn({
  is_error: hasFailed,
  subtype,
  terminal_reason: reason,
  result,
  errors,
}: SdkMessage): Ending<unknown> {
  if (reason?.startsWith('aborted')) return CANCELLED;
  if (!hasFailed) return DONE;
  return failure((subtype === 'success' ? reason : subtype) ?? '_OTHER', errors?.join('; ') ?? result ?? '');
}

function endingOfTask({ status, summary = '' }: SdkMessage): Ending<unknown> {
  if (status === 'failed') return failure('task_failed', summary);
  return status === 'completed' ? DONE : CANCELLED;
}
