/** A list, encoded as its differences from an earlier one. A pair stands for a range of the earlier list. */
export type Patch<Item> = (Item | Stretch)[];

type Stretch = [from: number, count: number];

/** Items are compared by identity, and must not be arrays. */
export function patchOf<Item>(before: readonly Item[], after: readonly Item[]): Patch<Item> {
  const patch: Patch<Item> = [];
  let places: Map<Item, number> | undefined;
  let stretch: Stretch | undefined;
  for (const item of after) {
    const next = stretch ? stretch[0] + stretch[1] : 0;
    // Most lists only grow, and need no look-up until the earlier one is used up.
    if (before[next] !== item) places ??= new Map(before.map((each, place) => [each, place]));
    const place = before[next] === item ? next : places?.get(item);
    if (stretch && place === next) stretch[1]++;
    else {
      stretch = place === undefined ? undefined : [place, 1];
      patch.push(stretch ?? item);
    }
  }
  return patch;
}

export const patched = <Item>(before: readonly Item[], patch: Patch<Item>): Item[] =>
  patch.flatMap((step) => (Array.isArray(step) ? before.slice(step[0], step[0] + step[1]) : [step]));
