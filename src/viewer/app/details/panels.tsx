/* Which tabs a span has, and what is on each. */
import type { ComponentChildren } from 'preact';
import { Conversation } from '../conversation/conversation.js';
import { MessageView } from '../conversation/message.js';
import { Tools } from '../conversation/tools.js';
import { TurnView } from '../conversation/turn.js';
import { contentOf, hasAnyContent } from '../state/content.js';
import type { SpanNode } from '../state/run-data.js';
import type { TabName } from '../state/selection.js';
import { conversationOf, turnsBelow } from '../state/turns.js';
import { AttributeList, EventList } from './attributes.js';

export interface Panel {
  name: TabName;
  count?: number;
  draw(): ComponentChildren;
}

export function panelsOf(node: SpanNode): Panel[] {
  const { isTurn, content, kind, running, notes } = node.span;
  const { input, output, tools, toolGaps } = contentOf(node);
  const turns = isTurn ? conversationOf(node) : turnsBelow(node);
  const messages = () => (
    <div class="stack">
      {[...input, ...output].map((message, at) => (
        <MessageView key={at} message={message} />
      ))}
    </div>
  );
  const call: Panel | undefined = content && !isTurn ? { name: 'Call', draw: messages } : undefined;
  const hasConversation = turns.some(({ span }) => span.content) || (kind === 'agent' && running);
  const panels: (Panel | false | undefined)[] = [
    isTurn && content && { name: 'Turn', draw: () => <TurnView node={node} alone /> },
    kind !== 'agent' && call,
    hasConversation && { name: 'Conversation', count: turns.length, draw: () => <Conversation turns={turns} /> },
    kind === 'agent' && call,
    tools.length + toolGaps.length > 0 && {
      name: 'Tools',
      count: tools.length,
      draw: () => <Tools {...contentOf(node)} />,
    },
    { name: 'Attributes', draw: () => <AttributeList node={node} /> },
    notes.length > 0 && { name: 'Events', count: notes.length, draw: () => <EventList node={node} /> },
  ];
  return panels.filter((panel) => !!panel);
}

/** Why a span that might have messages has none. */
export function missingContentOf({ span: { content, kind, isTurn, running }, trace }: SpanNode): string | undefined {
  if (content || kind === 'chain' || kind === 'other') return undefined;
  if (kind === 'model' && !isTurn)
    return 'Only chat calls have their messages shown, and this is another kind of call.';
  if (trace.run.derived(hasAnyContent)) return isTurn ? 'The content of this call was not captured.' : undefined;
  if (running) return undefined;
  return trace.run.overview.running
    ? 'No messages have arrived. The app sends them only if it captures content, as with --capture-content.'
    : 'This run has no messages. To see them, save it with --capture-content.';
}
