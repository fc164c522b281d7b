import { useState } from 'preact/hooks';
import { counted } from '../../../runs/format.js';
import type { Segment } from '../../../runs/transcript/highlight.js';
import { hasMatch } from '../state/search.js';
import { Highlighted } from '../ui/highlight.js';

const UNCHANGED = { characters: 100, lines: 2 };
const CHANGED = { characters: 600, lines: 12 };
/** Leaving out fewer characters than this saves no room. */
const SHORTEST_GAP = 60;
const TAGS = { same: 'span', removed: 'del', added: 'ins' } as const;

/** Keeps both ends of a long stretch. If the stretch is unchanged, keeps only the ends that touch a difference. */
function shortened({ type, text }: Segment, at: number, all: Segment[]) {
  const { characters, lines } = type === 'same' ? UNCHANGED : CHANGED;
  const isContext = type === 'same' && all.length > 1;
  const first = text.slice(0, characters).replace(/[\ud800-\udbff]$/, '');
  const last = text.slice(-characters).replace(/^[\udc00-\udfff]/, '');
  const start = isContext && at === 0 ? '' : first.split('\n').slice(0, lines).join('\n');
  const end = isContext && at === all.length - 1 ? '' : last.split('\n').slice(-lines).join('\n');
  const count = text.length - start.length - end.length;
  if (count < SHORTEST_GAP || hasMatch(text)) return undefined;
  return (
    <>
      {start}
      <small>{counted(count, type === 'same' ? 'unchanged character' : 'more character')}</small>
      {end}
    </>
  );
}

/** A text with its differences marked. Long stretches between them are hidden until the user asks for them. */
export function Difference({ segments }: { segments: Segment[] }) {
  const [isWhole, setWhole] = useState(false);
  const short = segments.map(shortened);
  return (
    <>
      <div class="text difference" dir="auto">
        {segments.map(({ type, text }, at) => {
          const Tag = TAGS[type];
          return (
            <Tag key={at} class={text.includes('\n') && !text.trim() ? 'line-break' : undefined}>
              {(!isWhole && short[at]) || <Highlighted text={text} />}
            </Tag>
          );
        })}
      </div>
      {short.some(Boolean) && (
        <button type="button" class="link" aria-expanded={isWhole} onClick={() => setWhole(!isWhole)}>
          {isWhole ? 'Show less' : 'Show the whole text'}
        </button>
      )}
    </>
  );
}
