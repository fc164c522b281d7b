import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { firstCharacters } from '../../../core/util/text.js';
import { counted } from '../../../runs/format.js';
import { hasMatch } from '../state/search.js';
import { Highlighted } from './highlight.js';

const FIRST_CHARACTERS = 1500;
const FIRST_LINES = 24;

interface Props {
  text: string;
  /** The length to name on the button, if `text` has been indented. */
  length?: number;
  draw?: (shown: string) => ComponentChildren;
}

const plain = (shown: string) => (
  <div class="text" dir="auto">
    <Highlighted text={shown} />
  </div>
);

/** A long text opens at its start, unless the search has found something in it. */
export function Clipped({ text, length = text.length, draw = plain }: Props) {
  const [open, setOpen] = useState(false);
  const start = firstCharacters(text, FIRST_CHARACTERS).split('\n', FIRST_LINES).join('\n');
  if (text.length <= start.length * 1.2 || hasMatch(text)) return <>{draw(text)}</>;
  return (
    <>
      {draw(open ? text : `${start}…`)}
      <button type="button" class="link" aria-expanded={open} onClick={() => setOpen(!open)}>
        {open ? 'Show less' : `Show all ${counted(length, 'character')}`}
      </button>
    </>
  );
}
