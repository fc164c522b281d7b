import { useMemo, useState } from 'preact/hooks';
import { counted } from '../../../runs/format.js';
import { highlight } from '../../../runs/transcript/highlight.js';
import { lostInstructionsNote } from '../../../runs/transcript/turns.js';
import type { Change, Message } from '../../../runs/transcript/types.js';
import { found } from '../spans/matches.js';
import type { SpanNode } from '../state/run-data.js';
import { hasMatch } from '../state/search.js';
import { readTurn, turnLabelOf } from '../state/turns.js';
import { CopyButton } from '../ui/copy.js';
import { LongList } from '../ui/long-list.js';
import { Difference } from './difference.js';
import { MessageView } from './message.js';

const MESSAGE_PIXELS = 120;
const VERBS = { edited: 'changed', removed: 'was removed', inserted: 'was added' };

const isMatch = ({ parts }: Message) => parts.some(({ text, name = '' }) => hasMatch(text) || hasMatch(name));

/**
 * What a turn changed in the earlier text, what is new in it, and its answer. `alone` adds a button that shows the
 * history.
 */
export function TurnView({ node, alone = false }: { node: SpanNode; alone?: boolean }) {
  const { turn, since, changes } = readTurn(node);
  const [wasOpened, setOpened] = useState<boolean>();
  const { input, output, added, history } = turn;
  const firstNew = turn.previous ? (added[0] ?? input.length) : 0;
  const [earlier, fresh] = [input.slice(0, firstNew), input.slice(firstNew)];
  const count = earlier.filter(({ role }) => role !== 'gap').length;
  const isMatchEarlier =
    found.value?.matches.get(node)?.tab === 'Turn' &&
    ![...fresh, ...output].some(isMatch) &&
    !changes.some(({ after }) => hasMatch(after));
  const isOpen = alone && (wasOpened ?? isMatchEarlier);

  const drawFrom = (offset: number) => (message: Message, at: number) => (
    <MessageView key={at} message={message} place={{ turn, index: offset + at }} />
  );
  const list = (messages: Message[], offset: number) =>
    messages.length > 0 && (
      <LongList items={messages} draw={drawFrom(offset)} pixels={MESSAGE_PIXELS} needed={messages.findIndex(isMatch)} />
    );
  return (
    <div class="stack">
      {alone && count > 0 && (
        <button type="button" class="divider link" aria-expanded={isOpen} onClick={() => setOpened(!isOpen)}>
          {isOpen ? 'Hide' : 'Show'} {counted(count, 'earlier message')}
          {earlier.some(({ parts }) => parts.some(({ isCut }) => isCut)) && ', with text that was cut'}
        </button>
      )}
      {list(isOpen ? earlier : earlier.filter(({ role }) => role === 'gap'), 0)}
      {history === 'provider' && (
        <p class="gap">
          The provider keeps the earlier messages, so this request does not have them. {lostInstructionsNote(turn)}
        </p>
      )}
      {since && changes.length > 0 && (
        <LongList
          items={changes}
          pixels={MESSAGE_PIXELS}
          draw={(change, at) => <ChangeView key={at} change={change} since={turnLabelOf(since).toLowerCase()} />}
        />
      )}
      {isOpen && fresh.length > 0 && <p class="divider dim">New in this turn</p>}
      {list(fresh, firstNew)}
      {turn.previous && fresh.length + changes.length === 0 && <p class="dim">The prompt has no new message.</p>}
      {output.map((message, at) => (
        <MessageView key={at} message={message} isAnswer />
      ))}
      {output.length === 0 && (
        <p class="dim">{node.span.running ? 'Waiting for the answer…' : 'The call has no answer on record.'}</p>
      )}
    </div>
  );
}

function subjectOf({ subject, name, index, previousIndex }: Change): string {
  if (subject === 'message') return `Message ${(index ?? previousIndex ?? 0) + 1} (${name})`;
  return {
    system: 'The system prompt',
    answer: 'The previous answer',
    tool: `The tool ${name}`,
    'tool order': 'The order of the tools',
  }[subject];
}

function ChangeView({ change, since }: { change: Change; since: string }) {
  const { type, before, after } = change;
  const segments = useMemo(() => highlight(before, after), [before, after]);
  return (
    <article class="change">
      <div class="byline">
        <h3>
          {subjectOf(change)} {VERBS[type]} since {since}
        </h3>
        <CopyButton text={() => after || before} what="text" />
      </div>
      <Difference segments={segments} />
    </article>
  );
}
