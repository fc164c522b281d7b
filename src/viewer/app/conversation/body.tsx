import { signal } from '@preact/signals';
import { useMemo } from 'preact/hooks';
import { indentJson, isJsonStructure } from '../../../runs/transcript/json-text.js';
import { cutAt } from '../../../runs/transcript/messages.js';
import { hasMatch } from '../state/search.js';
import { Clipped } from '../ui/clipped.js';
import { Highlighted } from '../ui/highlight.js';
import { Markdown } from './markdown.js';

/** Whether texts are shown exactly as they were sent, without Markdown and without indenting JSON. */
export const showsSource = signal(false);

/** Longer JSON is not coloured, because colouring needs one element for each value. */
const MAX_COLOURED = 20_000;
const JSON_TOKEN = /("(?:[^"\\]|\\.)*(?:":?|$)|[\w.+-]+)/;

const lookOf = (token: string) => (!token.startsWith('"') ? 'literal' : token.endsWith('":') ? 'key' : 'string');

function drawJson(json: string) {
  const coloured = (piece: string, at: number) => (at % 2 === 1 ? <span class={lookOf(piece)}>{piece}</span> : piece);
  const isPlain = json.length > MAX_COLOURED || hasMatch(json);
  return <pre class="json">{isPlain ? <Highlighted text={json} /> : json.split(JSON_TOKEN).map(coloured)}</pre>;
}

const drawMarkdown = (text: string) => <Markdown text={text} />;

/** The text of a message's part. `isProse` means that it may be Markdown. A tool's result never is. */
export function Body({ text, isProse = false, isCut = false }: { text: string; isProse?: boolean; isCut?: boolean }) {
  const json = useMemo(() => isJsonStructure(text) && indentJson(text), [text]);
  const cut = isCut ? cutAt(text) : -1;
  if (cut >= 0) {
    const [mark = ''] = /^.*?\]…?/.exec(text.slice(cut)) ?? [];
    const rest = text.slice(cut + mark.length);
    return (
      <>
        <Clipped text={text.slice(0, cut)} />
        <p class="gap">{mark} The text was cut here to fit a size limit, so part of it is missing from the file.</p>
        {rest && <Clipped text={rest} />}
      </>
    );
  }
  if (text === '') return <p class="dim">(empty)</p>;
  if (json && !showsSource.value) return <Clipped text={json} length={text.length} draw={drawJson} />;
  // A match may lie in Markdown's own syntax, as in the address of a link.
  return <Clipped text={text} draw={isProse && !showsSource.value && !hasMatch(text) ? drawMarkdown : undefined} />;
}
