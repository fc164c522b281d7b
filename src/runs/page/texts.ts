import type { Span, Values } from '../model/span.js';
import { isContentAttribute } from '../transcript/attribute-content.js';
import { hasContent, MessageReader } from '../transcript/content.js';
import type { Attributes, IdList, PageContent, PageSpan, PageUpdate } from './data.js';

/** A list up to this long is sent as it is. */
const SHORT_LIST = 4;
const LONGEST_STRETCH = 32;

/** True for one id in eight, whatever pattern the ids follow. */
const endsStretch = (id: number) => Math.imul(id, 0x9e3779b1) >>> 29 === 0;

/** Gives each distinct text a number, so that it is sent to a page only once. */
export class Texts {
  readonly #ids = new Map<string, number>();
  readonly #stretches = new Map<number, IdList>();
  /** Nearly all spans have the same attribute names. */
  readonly #names = new Map<string, { isContent: boolean; id?: number }>();
  #reader = new MessageReader();
  #itemIds = new Map<unknown, number>();
  #added: PageUpdate['texts'] = {};
  #nextId = 0;
  #sizeAfterSweep = 0;

  /** With `withoutContent`, the attributes that hold messages are left out. */
  attributes(values: Values, withoutContent = false): Attributes {
    const list: Attributes = [];
    for (const name of Object.keys(values)) {
      const value = values[name];
      if (value === undefined) continue;
      let known = this.#names.get(name);
      if (!known) {
        known = { isContent: isContentAttribute(name) };
        this.#names.set(name, known);
      }
      if (withoutContent && known.isContent) continue;
      known.id ??= this.#idOf(name);
      list.push(known.id, typeof value === 'string' ? this.#idOf(value) : ~this.#idOf(JSON.stringify(value)));
    }
    return list;
  }

  content(span: Span): PageContent | undefined {
    // The reader caches its lists for as long as the span lives. Passing a copy lets them be collected immediately.
    const content = this.#reader.read({ ...span });
    if (!hasContent(content)) return undefined;
    const { input, output, tools, toolGaps } = content;
    return {
      input: this.#list(input),
      output: this.#list(output),
      tools: this.#list(tools),
      toolGaps: this.#list(toolGaps),
    };
  }

  /**
   * The texts that are new since the last call, and those that no span uses any more. Finding the latter takes a pass
   * over the whole run, so it waits until many spans have been dropped or the number of texts has doubled.
   */
  changes(manySpansDropped: boolean, spans: () => PageSpan[]): Pick<PageUpdate, 'texts' | 'forgotten'> {
    const texts = this.#added;
    this.#added = {};
    this.#sizeAfterSweep ||= this.#ids.size;
    const isDue = manySpansDropped || this.#ids.size > 2 * this.#sizeAfterSweep;
    return { texts, forgotten: isDue ? this.#sweep(spans()) : [] };
  }

  #idOf(text: string): number {
    let id = this.#ids.get(text);
    if (id === undefined) {
      id = this.#nextId++;
      this.#ids.set(text, id);
      this.#added[id] = text;
    }
    return id;
  }

  #list(items: readonly unknown[]): IdList {
    let list = items.map((item) => {
      const id = this.#itemIds.get(item) ?? this.#idOf(JSON.stringify(item));
      this.#itemIds.set(item, id);
      return id;
    });
    while (list.length > SHORT_LIST) list = this.#inStretches(list);
    return list;
  }

  /**
   * Each turn repeats the history before it, so full lists would grow quadratically. Where a stretch ends depends on
   * its ids and not on its position, so two histories share most stretches even if their starts differ.
   */
  #inStretches(list: IdList): IdList {
    const shorter: IdList = [];
    let stretch: IdList = [];
    for (const [at, id] of list.entries()) {
      const length = stretch.push(id);
      if (!(length > 1 && endsStretch(id)) && length < LONGEST_STRETCH && at < list.length - 1) continue;
      const stretchId = this.#idOf(JSON.stringify(stretch));
      this.#stretches.set(stretchId, stretch);
      shorter.push(~stretchId);
      stretch = [];
    }
    return shorter;
  }

  #sweep(spans: PageSpan[]): number[] {
    const [used, opened] = [new Set<number>(), new Set<number>()];
    const mark = (id: number) => used.add(id < 0 ? ~id : id);
    const markInList = (id: number) => {
      mark(id);
      if (id < 0 && !opened.has(id) && opened.add(id)) this.#stretches.get(~id)?.forEach(markInList);
    };
    for (const { attributes, notes, content } of spans) {
      attributes.forEach(mark);
      for (const note of notes) note.attributes.forEach(mark);
      for (const list of content ? Object.values(content) : []) list.forEach(markInList);
    }
    const forgotten: number[] = [];
    for (const [text, id] of this.#ids) {
      if (used.has(id)) continue;
      this.#ids.delete(text);
      this.#stretches.delete(id);
      forgotten.push(id);
    }
    this.#sizeAfterSweep = this.#ids.size;
    this.#reader = new MessageReader();
    this.#itemIds = new Map();
    this.#names.clear();
    return forgotten;
  }
}
