import type { ComponentChildren } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';

const GROUP_SIZE = 10;
/** The depth is fixed, because adding a level to a growing list would reset the state of its items. */
const LARGEST_GROUP = GROUP_SIZE ** 3;

interface Props<Item> {
  items: readonly Item[];
  draw(item: Item, index: number): ComponentChildren;
  /** A guess at the height of an item that has not been drawn. */
  pixels: number;
  /** The index of an item that has to be drawn at once, since it will be scrolled to. */
  needed?: number;
}

/**
 * Items of any height, drawn in groups as they come near the window. A group then stays, so that what the reader has
 * unfolded or selected in it stays too. Groups nest, so even the placeholders are few.
 */
export function LongList<Item>(props: Props<Item>) {
  return <>{groups(props, 0, props.items.length, LARGEST_GROUP)}</>;
}

function groups<Item>(list: Props<Item>, from: number, to: number, size: number): ComponentChildren {
  if (size === 1) return list.items.slice(from, to).map((item, at) => list.draw(item, from + at));
  return Array.from({ length: Math.ceil((to - from) / size) }, (_, at) => {
    const start = from + at * size;
    return <Group key={start} list={list} from={start} to={Math.min(start + size, to)} size={size} />;
  });
}

function Group<Item>({ list, from, to, size }: { list: Props<Item>; from: number; to: number; size: number }) {
  const { needed = 0 } = list;
  const [wasNear, setWasNear] = useState(false);
  const isDrawn = wasNear || from === 0 || (needed >= from - 2 && needed < to + 2);
  const element = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (isDrawn) return setWasNear(true);
    const observer = new IntersectionObserver(
      (entries) => entries.some(({ isIntersecting }) => isIntersecting) && setWasNear(true),
      { root: element.current?.closest('.scroller'), rootMargin: '600px' },
    );
    if (element.current) observer.observe(element.current);
    return () => observer.disconnect();
  }, [isDrawn]);
  return (
    <div
      ref={element}
      class={isDrawn ? 'stack' : 'placeholder'}
      style={{ height: isDrawn ? '' : `${(to - from) * list.pixels}px` }}
    >
      {isDrawn && groups(list, from, to, size / GROUP_SIZE)}
    </div>
  );
}
