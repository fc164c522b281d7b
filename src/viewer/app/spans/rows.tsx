import { counted, duration } from '../../../runs/format.js';
import type { PageSpan } from '../../../runs/page/data.js';
import type { SpanNode, Trace } from '../state/run-data.js';
import { turnNumberOf } from '../state/turns.js';
import { classes, dateAndTime, dotted, length } from '../ui/format.js';
import { Highlighted } from '../ui/highlight.js';
import { lookOf, shortName } from './look.js';
import { moveTo } from './moves.js';
import { heightOf, type Row, toggle } from './outline.js';

const MAX_INDENTS = 10;
/** More would crowd out the name. The rest are counted, and named in the details. */
const MAX_BADGES = 2;
const MARK_TITLES = {
  inferred: 'Inferred from the requests to the model',
  requested: 'The model asked for this tool, and no request carried its result',
};

export function TreeRow({ row, isCursor }: { row: Row; isCursor: boolean }) {
  const { node, trace, foldable, folded } = row;
  const onClick = ({ target }: MouseEvent) => {
    const isOnArrow = target instanceof Element && target.matches('.arrow');
    if (isOnArrow || (!node && (folded || isCursor))) toggle(row);
    moveTo(row, 'click');
  };
  return (
    // biome-ignore lint/a11y: The tree has the focus and the keys, and names this row as its active descendant.
    <div
      id={isCursor ? 'cursor' : undefined}
      class={classes('row', node ? lookOf(node.span) : 'heading', row.faint && 'faint')}
      style={{ top: `${row.top}px`, height: `${heightOf(row)}px`, '--depth': Math.min(row.depth, MAX_INDENTS) }}
      role="treeitem"
      aria-level={row.depth + 2}
      aria-selected={isCursor}
      aria-expanded={foldable ? !folded : undefined}
      onClick={onClick}
    >
      {node ? <SpanCells node={node} /> : <TraceCells trace={trace} folded={folded} />}
    </div>
  );
}

function TraceCells({ trace, folded }: { trace: Trace; folded: boolean }) {
  const { id, name, start, seconds, tokens, cost, errors, running, nodes } = trace;
  return (
    <>
      <div class="label">
        <span class="arrow" />
        <b class="name" title={name}>
          {name}
        </b>
        {running && <span class="badge live">running</span>}
        {errors > 0 && <span class="badge red">{counted(errors, 'error')}</span>}
      </div>
      <Figures seconds={running ? undefined : seconds} tokens={tokens} cost={cost} />
      <small class="about">
        {dotted(dateAndTime(start), counted(nodes.length, 'span'), `trace ${id.slice(0, 8)}`)}
      </small>
      {!folded && (
        <div class="axis">
          <span>0</span>
          <span>{running ? '…' : duration(seconds)}</span>
        </div>
      )}
    </>
  );
}

/** `seconds` is undefined while the duration is not known yet. */
const Figures = ({ seconds, tokens, cost }: Pick<PageSpan, 'tokens' | 'cost'> & { seconds: number | undefined }) => (
  <>
    <span class="time">{seconds === undefined ? '…' : duration(seconds)}</span>
    <span class="tokens" title="Tokens in → out">
      {tokens}
    </span>
    <span class="cost">{cost}</span>
  </>
);

function badgesOf({ notes, running, score, mark }: PageSpan) {
  const noted = new Map(notes.flatMap(({ badge, tone, text }) => (badge ? [[badge, { badge, tone, text }]] : [])));
  return [
    ...(running ? [{ badge: 'running', tone: 'live', text: 'It has not ended yet' }] : []),
    ...[...noted.values()].sort((a, b) => Number(b.tone === 'red') - Number(a.tone === 'red')),
    ...(score ? [{ badge: score, tone: 'score', text: score }] : []),
    ...(mark ? [{ badge: mark, tone: 'dim', text: MARK_TITLES[mark] }] : []),
  ];
}

function SpanCells({ node }: { node: SpanNode }) {
  const { span, trace } = node;
  const { firstChunk = 0, running } = span;
  const badges = badgesOf(span);
  const hidden = badges.slice(MAX_BADGES).map(({ badge }) => badge);
  const turn = turnNumberOf(node);
  const seconds = running ? Math.max(span.seconds, trace.start + trace.seconds - span.start) : span.seconds;
  const waiting = Math.min(Math.max(firstChunk, 0), seconds);
  const bar = (look: string, start: number, long: number) => {
    const left = length((span.start - trace.start + start) / trace.seconds);
    return <i class={look} style={{ '--left': left, width: length(long / trace.seconds) }} />;
  };
  return (
    <>
      <div class="label">
        <span class="arrow" />
        {turn ? (
          <span class="number" title={`Turn ${turn}`}>
            {turn}
          </span>
        ) : (
          <i class="dot" />
        )}
        <span class="name" title={span.name}>
          <Highlighted text={shortName(span)} />
        </span>
        {badges.slice(0, MAX_BADGES).map(({ badge, tone, text }) => (
          <span key={badge} class={`badge ${tone}`} title={text}>
            {badge}
          </span>
        ))}
        {hidden.length > 0 && (
          <span class="badge dim" title={hidden.join(', ')}>
            +{hidden.length}
          </span>
        )}
      </div>
      {running ? <span class="time">…</span> : <Figures seconds={seconds} tokens={span.tokens} cost={span.cost} />}
      <div class="track">
        {waiting > 0 && bar('bar waiting', 0, seconds)}
        {bar('bar', waiting, seconds - waiting)}
        {span.notes.map((note) => note.length !== undefined && bar('wait', note.start, note.length))}
      </div>
    </>
  );
}
