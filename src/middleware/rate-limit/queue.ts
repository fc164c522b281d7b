export interface Queued<Self> {
  ahead?: Self;
  behind?: Self;
}

/** A linked queue with constant-time removal. An array's `shift` copies the whole array above about 16,000 items. */
export class Queue<Item extends Queued<Item>> {
  length = 0;
  first: Item | undefined;
  last: Item | undefined;

  push(item: Item): void {
    item.ahead = this.last;
    if (this.last) this.last.behind = item;
    else this.first = item;
    this.last = item;
    this.length++;
  }

  /** The item must be in the queue. */
  remove(item: Item): void {
    const { ahead, behind } = item;
    if (ahead) ahead.behind = behind;
    else this.first = behind;
    if (behind) behind.ahead = ahead;
    else this.last = ahead;
    item.ahead = item.behind = undefined;
    this.length--;
  }

  has(item: Item): boolean {
    return item === this.first || item.ahead !== undefined;
  }

  /** The first `count` matching items. They stay in the queue. */
  front(count: number, fits: (item: Item) => boolean): Item[] {
    const items: Item[] = [];
    for (let item = this.first; item && items.length < count; item = item.behind) if (fits(item)) items.push(item);
    return items;
  }

  /** Removes matching items, newest first, until the queue has `count` items. Returns them in queue order. */
  cutTo(count: number, fits: (item: Item) => boolean): Item[] {
    const items: Item[] = [];
    for (let item = this.last; item && this.length - items.length > count; item = item.ahead) {
      if (fits(item)) items.push(item);
    }
    for (const item of items) this.remove(item);
    return items.reverse();
  }
}
