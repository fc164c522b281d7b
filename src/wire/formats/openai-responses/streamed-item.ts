import type { OutputEvent } from '../../../core/model.js';
import type { JsonObject } from '../../format.js';
import { asObjects, defined } from '../../shared/json.js';
import { blankPart, isTextPart, PART_LISTS, type PartList, withPartText } from './items.js';
import { TextBuffer } from './text-buffer.js';

interface StreamedPart {
  list: PartList;
  index: number;
  /** The provider's index. Undefined for a part of our own. */
  source: unknown;
  wire: JsonObject;
  text: TextBuffer;
  open: boolean;
}

const PART_SUBJECTS = { content: 'response.content_part', summary: 'response.reasoning_summary_part' };
const ARGUMENTS = 'response.function_call_arguments';

function textSubjectOf({ list, wire }: StreamedPart): string {
  if (list === 'summary') return 'response.reasoning_summary_text';
  return wire.type === 'reasoning_text' ? 'response.reasoning_text' : 'response.output_text';
}

/** One output item, as it has been sent to the app. Its methods return frame data. */
export class StreamedItem {
  open = true;
  readonly #parts: StreamedPart[] = [];
  readonly #arguments = new TextBuffer();
  /** The ids and name that were sent when the item began. The SDK does not allow them to change. */
  readonly #identity: JsonObject;
  readonly id: unknown;
  #wire: JsonObject;

  constructor(
    readonly index: number,
    readonly kind: OutputEvent['type'] | undefined,
    wire: JsonObject,
  ) {
    this.#wire = wire;
    this.id = wire.id;
    this.#identity = defined({ id: wire.id, ...(kind === 'tool_call' && { call_id: wire.call_id, name: wire.name }) });
  }

  /** The item with the text that the app got. `newer` is the provider's newest copy of it. */
  render(newer?: JsonObject): JsonObject {
    if (newer && newer.type === this.#wire.type) this.#wire = { ...newer, ...this.#identity };
    const latest = this.#wire;
    if (!this.kind) return latest;
    if (this.kind === 'tool_call') return { ...latest, arguments: `${this.#arguments}` };
    const item = { ...latest };
    for (const list of PART_LISTS) {
      const originals = asObjects(latest[list]);
      const parts = this.#parts.filter((part) => part.list === list);
      if (parts.length === 0 && originals.length === 0) continue;
      const unseen = originals.filter((wire, at) => !isTextPart(wire) && !parts.some(({ source }) => source === at));
      item[list] = [...parts.map((part) => renderPart(part, originals[Number(part.source)])), ...unseen];
    }
    return item;
  }

  /** Rewrites a provider frame about this item with our indices and our text. */
  carry(data: JsonObject, subject: string, step: string): JsonObject[] {
    const placed = { ...data, ...(data.item_id !== undefined && { item_id: this.id }), output_index: this.index };
    if (subject === ARGUMENTS && step === 'done') {
      return [
        { ...placed, ...(data.name !== undefined && { name: this.#identity.name }), arguments: `${this.#arguments}` },
      ];
    }
    const list = data.summary_index === undefined ? 'content' : 'summary';
    const source = data[`${list}_index`];
    if (source === undefined) return step === 'done' && data.text ? [] : [placed];
    const [wire] = asObjects([data.part]);
    if (wire && step === 'added') {
      const part = this.#addPart(list, source, wire);
      return [{ ...placed, [`${list}_index`]: part.index, part: renderPart(part) }];
    }
    const part = this.#partAt(data);
    if (!part) return [];
    const frame = { ...placed, [`${list}_index`]: part.index };
    if (step !== 'done' || !isTextPart(part.wire)) return [frame];
    part.open = false;
    return [wire ? { ...frame, part: renderPart(part, wire) } : withPartText(frame, `${part.text}`)];
  }

  /** More text or arguments. `original` is the provider's frame that they came from, if any. */
  append(text: string, original?: JsonObject): JsonObject[] {
    const delta = (subject: string, place: JsonObject) => {
      const type = `${subject}.delta`;
      const blank = subject === 'response.output_text' ? { logprobs: [] } : {};
      return withPartText({ type, ...(original?.type === type ? original : blank), ...place }, text, 'delta');
    };
    if (this.kind === 'tool_call') {
      this.#arguments.append(text);
      return text === '' ? [] : [delta(ARGUMENTS, this.#place())];
    }
    const frames: JsonObject[] = [];
    let part = this.#parts.at(-1);
    const named = original && this.#partAt(original);
    if (named?.open && isTextPart(named.wire)) part = named;
    if (!part?.open || !isTextPart(part.wire)) {
      const [list, wire] = blankPart(this.kind ?? 'text');
      part = this.#addPart(list, undefined, wire);
      frames.push({ type: `${PART_SUBJECTS[list]}.added`, ...this.#place(part), part: wire });
    }
    part.text.append(text);
    return [...frames, delta(textSubjectOf(part), this.#place(part))];
  }

  /** Closes the item and its open parts. `done` is the provider's closing frame, if it sent one. */
  close(done?: JsonObject, latest?: JsonObject): JsonObject[] {
    const frames: JsonObject[] = [];
    for (const part of this.#parts.filter(({ open, wire }) => open && isTextPart(wire))) {
      part.open = false;
      if (done && part.source !== undefined) continue;
      const logprobs = part.wire.type === 'output_text' ? [] : undefined;
      frames.push(
        defined({ type: `${textSubjectOf(part)}.done`, ...this.#place(part), text: `${part.text}`, logprobs }),
        { type: `${PART_SUBJECTS[part.list]}.done`, ...this.#place(part), part: renderPart(part) },
      );
    }
    if (!done && this.kind === 'tool_call') {
      frames.push({
        type: `${ARGUMENTS}.done`,
        ...this.#place(),
        name: this.#identity.name,
        arguments: `${this.#arguments}`,
      });
    }
    this.open = false;
    const finished = this.#wire.status === 'in_progress' ? { ...this.#wire, status: 'completed' } : this.#wire;
    const item = this.render(latest ?? finished);
    return [...frames, { type: 'response.output_item.done', ...done, output_index: this.index, item }];
  }

  #place(part?: StreamedPart): JsonObject {
    return { item_id: this.id, output_index: this.index, ...(part && { [`${part.list}_index`]: part.index }) };
  }

  #partAt(data: JsonObject): StreamedPart | undefined {
    return this.#parts.findLast(({ list, source }) => source !== undefined && source === data[`${list}_index`]);
  }

  #addPart(list: PartList, source: unknown, wire: JsonObject): StreamedPart {
    const index = this.#parts.filter((part) => part.list === list).length;
    const part = { list, index, source, wire, text: new TextBuffer(), open: true };
    this.#parts.push(part);
    return part;
  }
}

function renderPart(part: StreamedPart, latest = part.wire): JsonObject {
  part.wire = isTextPart(latest) ? withPartText(latest, `${part.text}`) : latest;
  return part.wire;
}
