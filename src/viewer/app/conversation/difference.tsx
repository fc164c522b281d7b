import { useState } from 'preact/hooks';
import { counted } from '../../../runs/format.js';
import type { Segment } from '../../../runs/transcript/highlight.js';
import { hasMatch } from '../state/search.js';
import { Highlighted } from '../ui/highlight.js';

/** How many characters are kept at each end of a long stretch. */
const KEPT = { same: 120, removed: 600, added: 600 };

const isLong = ({ type, text }: Segment) => text.length > 3 * KEPT[type] && !hasMatch(text);

/** A text with its differences marked. It opens on them: long stretches between them are left out until asked for. */
export function Difference({ segments }: { segments: Segment[] }) {
  const [isWhole, setWhole] = useState(false);
  return (
    <>
      <div class="text difference" dir="auto">
        {segments.map((segment, at) => {
          const { type, text } = segment;
          const Tag = type === 'added' ? 'ins' : type === 'removed' ? 'del' : 'span';
          const isOpenEnded = type === 'same' && segments.length > 1;
          const start = isOpenEnded && at === 0 ? '' : text.slice(0, KEPT[type]).replace(/[\ud800-\udbff]$/, '');
          const end =
            isOpenEnded && at === segments.length - 1 ? '' : text.slice(-KEPT[type]).replace(/^[\udc00-\udfff]/, '');
          const skipped = counted(
            text.length - start.length - end.length,
            type === 'same' ? 'unchanged character' : 'more character',
          );
          return (
            <Tag key={at} class={/^\s*\n\s*$/.test(text.slice(0, 100)) ? 'line-break' : undefined}>
              {isWhole || !isLong(segment) ? (
                <Highlighted text={text} />
              ) : (
                [start, <small key="">{skipped}</small>, end]
              )}
            </Tag>
          );
        })}
      </div>
      {segments.some(isLong) && (
        <button type="button" class="link" aria-expanded={isWhole} onClick={() => setWhole(!isWhole)}>
          {isWhole ? 'Show less' : 'Show the whole text'}
        </button>
      )}
    </>
  );
}
