import { ATTRIBUTE } from '../../telemetry/names.js';
import type { Trace } from '../model/trace.js';
import { compare } from './changes.js';
import { MessageReader } from './content.js';
import { Keys } from './keys.js';
import { isSystem } from './messages.js';
import { chatCallsOf } from './numbering.js';
import { Conversations } from './previous-turn.js';
import { promptOf } from './prompt.js';
import type { Turn } from './types.js';

/** The chat calls of the traces, ordered by start time. Each is compared with its previous turn in these traces. */
export function turnsOf(
  traces: readonly Pick<Trace, 'calls'>[],
  reader: Pick<MessageReader, 'read'> = new MessageReader(),
): Turn[] {
  const keys = new Keys();
  const conversations = new Conversations(keys);
  return chatCallsOf(traces).map(({ span, agentRun }) => {
    const { input, output, tools, toolGaps } = reader.read(span);
    const turn: Turn = {
      input,
      output,
      tools,
      toolGaps,
      span,
      agentRun,
      previous: undefined,
      history: 'none',
      added: [],
      changes: [],
    };
    // A call whose content was not kept says nothing about the calls around it.
    if (turn.input.length === 0) return turn;
    const prompt = promptOf(turn);
    const link = conversations.add(prompt);
    if (link) Object.assign(turn, { previous: link.earlier.turn, history: link.history }, compare(prompt, link, keys));
    else turn.added = [...prompt.system, ...prompt.conversation];
    if (ATTRIBUTE.previousResponseId in span.attributes) turn.history = 'provider';
    return turn;
  });
}

/** A warning for a common mistake. It is not a change, because system messages that were part of the input are kept. */
export function lostInstructionsNote({ history, input, previous }: Turn): string | undefined {
  if (history !== 'provider' || input.some(isSystem) || !previous?.input.some(isSystem)) return undefined;
  return 'It was sent no system prompt, and the provider does not reuse the instructions of the previous request.';
}
