import { firstCharacters } from '../../../core/util/text.js';
import { messageText } from '../../../runs/transcript/messages.js';
import { findCall } from '../../../runs/transcript/pairing.js';
import type { Message, Part, Turn } from '../../../runs/transcript/types.js';
import { CopyButton } from '../ui/copy.js';
import { classes } from '../ui/format.js';
import { Highlighted } from '../ui/highlight.js';
import { Body } from './body.js';

/** Limits the arguments that are repeated above a result. The call itself shows them in full. */
const SHORT_ARGUMENTS = 200;

interface Props {
  message: Message;
  isAnswer?: boolean;
  /** Where the message is in a turn's input, for finding the calls of its results. */
  place?: { turn: Pick<Turn, 'input' | 'previous'>; index: number };
}

/** Anthropic's format has the user send a tool's results. */
export const speakerOf = ({ role, parts }: Message): string =>
  role === 'user' && parts.length > 0 && parts.every(({ type }) => type === 'result') ? 'tool' : role;

export function MessageView({ message, isAnswer, place }: Props) {
  const { role, name, parts, stopped } = message;
  if (role === 'gap') return <p class="gap">{messageText(message)}</p>;
  const speaker = speakerOf(message);
  // A tool's span is named by its heading, so its arguments are copied without the name.
  const whole = () => (role === 'arguments' ? (parts[0]?.text ?? '') : messageText(message));
  return (
    <article class={classes('message', isAnswer && 'answer')} data-role={speaker}>
      <div class="byline">
        <h3>{speaker}</h3>
        {name && <small class="name">{name}</small>}
        {parts.length > 0 && <CopyButton text={whole} what="message" />}
      </div>
      {parts.map((part, at) => (
        <PartView key={at} part={part} call={place && findCall(place.turn, place.index, at)} />
      ))}
      {stopped ? <p class="alert yellow">{stopped}</p> : parts.length === 0 && <p class="dim">The message is empty.</p>}
    </article>
  );
}

function PartView({ part, call }: { part: Part; call: Part | undefined }) {
  const { type, text, id, isError, isCut, name = call?.name } = part;
  if (type === 'gap') return <p class="gap">{text}</p>;
  const isTool = type === 'call' || type === 'result';
  return (
    <div class={classes('part', `is-${type}`, isError && 'failed')}>
      {isTool && (
        <div class="tool-line">
          <b>
            <Highlighted text={name ?? 'tool'} />
          </b>
          {call && <code class="arguments">{shortened(call.text)}</code>}
          {isError && <span class="badge red">error</span>}
          <small class="name" title={id}>
            {id}
          </small>
        </div>
      )}
      {(type === 'reasoning' || type === 'refusal' || type === 'document') && <small class="caption">{type}</small>}
      <Body text={text} isProse={type === 'text' || type === 'reasoning'} isCut={isCut} />
    </div>
  );
}

const shortened = (text: string) =>
  text.length > SHORT_ARGUMENTS ? `${firstCharacters(text, SHORT_ARGUMENTS)}…` : text;
