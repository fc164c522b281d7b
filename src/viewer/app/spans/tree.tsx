import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { shown } from '../state/runs.js';
import { query } from '../state/search.js';
import { selected, selection } from '../state/selection.js';
import { moveBy } from './moves.js';
import { cursor, heightOf, order, type Row, rowAt, rows, SPAN_PIXELS, unfoldAround } from './outline.js';
import { TreeRow } from './rows.js';

const SPARE_PIXELS = 300;

/** Only the rows in view exist, so that a run of any length scrolls at the same speed. */
export function Tree() {
  const list = rows.value;
  const element = useRef<HTMLDivElement>(null);
  const [{ top, height }, setWindow] = useState({ top: 0, height: innerHeight });
  const measure = () => setWindow({ top: element.current?.scrollTop ?? 0, height: element.current?.clientHeight ?? 0 });
  const scrollTo = (to: number) => {
    element.current?.scrollTo(0, to);
    measure();
  };

  useLayoutEffect(() => {
    const observer = new ResizeObserver(measure);
    if (element.current) observer.observe(element.current);
    return () => observer.disconnect();
  }, []);

  // When an update adds or drops rows above the window, the rows in it stay where they are.
  const before = useRef<{ list: Row[]; top: number }>({ list, top });
  before.current.top = element.current?.scrollTop ?? 0;
  useLayoutEffect(() => {
    const { list: old, top: oldTop } = before.current;
    const anchor = old[rowAt(old, oldTop)];
    const now = oldTop > 0 && list.find(({ id, trace }) => id === anchor?.id && trace.id === anchor.trace.id);
    if (anchor && now && now.top !== anchor.top) scrollTo(oldTop + now.top - anchor.top);
  }, [shown.value]);
  useLayoutEffect(() => {
    before.current.list = list;
  }, [list]);

  useLayoutEffect(() => scrollTo(0), [order.value, query.value]);

  // A selection is revealed once: when it is made, or when the span that a link names arrives.
  const wanted = useRef(false);
  useLayoutEffect(() => {
    const { by, onHeading } = selection.value ?? {};
    if (selected.value && !onHeading && (by === 'jump' || by === 'address')) unfoldAround(selected.value);
    wanted.current = true;
  }, [selection.value, selected.value !== undefined]);
  useLayoutEffect(() => {
    const row = list[cursor.value];
    if (!wanted.current || !element.current?.clientHeight || list !== rows.value) return;
    wanted.current = false;
    if (!row) return;
    const { scrollTop, clientHeight } = element.current;
    const margin = selection.value?.by === 'click' ? 0 : Math.min(2 * SPAN_PIXELS, clientHeight / 4);
    scrollTo(Math.max(Math.min(scrollTop, row.top - margin), row.top + heightOf(row) + margin - clientHeight));
  });

  const onKeyDown = (event: KeyboardEvent) => {
    const page = Math.max(Math.floor(height / SPAN_PIXELS) - 1, 1);
    const count = { Home: -Infinity, End: Infinity, PageUp: -page, PageDown: page }[event.key];
    if (count === undefined) return;
    event.preventDefault();
    moveBy(count);
  };

  const first = rowAt(list, top - SPARE_PIXELS);
  const last = list.at(-1);
  return (
    <div
      id="tree"
      ref={element}
      role="tree"
      tabIndex={0}
      aria-label="Spans"
      aria-activedescendant="cursor"
      onScroll={measure}
      onKeyDown={onKeyDown}
    >
      <div id="rows" style={{ height: `${last ? last.top + heightOf(last) : 0}px` }}>
        {list.slice(first, rowAt(list, top + height + SPARE_PIXELS) + 1).map((row, at) => (
          <TreeRow key={row.trace.id + row.id} row={row} isCursor={first + at === cursor.value} />
        ))}
      </div>
      {list.length === 0 && <p class="hint">Nothing matches the search.</p>}
    </div>
  );
}
