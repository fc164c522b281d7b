/** Anthropic's blocks, Gemini's parts and the Responses items are all a list in which each entry is of one kind. */
import type { OtherOutput, ToolCall } from '../../core/model.js';
import type { JsonObject } from '../format.js';
import type { Output } from './answer.js';
import { sameJson } from './json.js';

export type TextKind = 'text' | 'reasoning';

export interface BlockCodec {
  kindOf(block: JsonObject): TextKind | 'tool_call' | undefined;
  textOf(block: JsonObject): string;
  /** `position` counts the tool calls before this one. */
  callOf(block: JsonObject, position: number): ToolCall;
  /** A block with this text, based on `original` if there is one. Undefined if nothing is left to send. */
  withText(kind: TextKind, text: string, original?: JsonObject): JsonObject | undefined;
  withCall(call: ToolCall, original?: JsonObject): JsonObject;
}

/** `otherOutputIn` is for formats in which one block can hold both text and other output. */
export function readBlocks(
  blocks: JsonObject[],
  codec: BlockCodec,
  otherOutputIn?: (block: JsonObject) => OtherOutput[],
): Output {
  const output: Output = { content: null, toolCalls: [] };
  for (const block of blocks) {
    const kind = codec.kindOf(block);
    if (kind === 'text') output.content = (output.content ?? '') + codec.textOf(block);
    else if (kind === 'reasoning') output.reasoning = (output.reasoning ?? '') + codec.textOf(block);
    else if (kind === 'tool_call') output.toolCalls.push(codec.callOf(block, output.toolCalls.length));
    const textBefore = output.content?.length;
    for (const other of otherOutputIn?.(block) ?? (kind ? [] : [{ block }])) {
      output.other = [...(output.other ?? []), textBefore ? { ...other, textBefore } : other];
    }
  }
  return output;
}

/**
 * Splits edited text along the old boundaries, so that citations and signatures stay with their text. Unchanged pieces
 * at either end are kept. The first piece between them takes the remaining text, and the others become empty.
 */
export function divide(text: string, old: string[]): string[] {
  const pieces = old.map(() => '');
  let rest = text;
  let first = 0;
  for (const piece of old.slice(0, Math.max(0, old.findLastIndex(Boolean)))) {
    if (!rest.startsWith(piece)) break;
    pieces[first++] = piece;
    rest = rest.slice(piece.length);
  }
  let last = old.length - 1;
  for (const piece of old.slice(first + 1).reverse()) {
    if (!rest.endsWith(piece)) break;
    pieces[last--] = piece;
    rest = rest.slice(0, rest.length - piece.length);
  }
  pieces[first] = rest;
  return pieces;
}

export function editText(blocks: JsonObject[], kind: TextKind, text: string, codec: BlockCodec): JsonObject[] {
  const old = blocks.filter((block) => codec.kindOf(block) === kind);
  if (old.map(codec.textOf).join('') === text) return blocks;
  if (old.length > 0) {
    const pieces = divide(text, old.map(codec.textOf));
    return blocks.flatMap<JsonObject>((block) => {
      const piece = codec.kindOf(block) === kind ? pieces.shift() : undefined;
      return piece === undefined || piece === codec.textOf(block) ? block : (codec.withText(kind, piece, block) ?? []);
    });
  }
  const added = codec.withText(kind, text);
  const position = kind === 'reasoning' ? 0 : blocks.findIndex((block) => codec.kindOf(block) === 'tool_call');
  return added ? blocks.toSpliced(position < 0 ? blocks.length : position, 0, added) : blocks;
}

/** Replaces the old entries with `fresh` in order, and appends any that are left over. */
export function replaceInOrder(
  list: JsonObject[],
  isOld: (entry: JsonObject) => boolean,
  fresh: JsonObject[],
): JsonObject[] {
  const unplaced = [...fresh];
  return [...list.flatMap<JsonObject>((entry) => (isOld(entry) ? (unplaced.shift() ?? []) : entry)), ...unplaced];
}

/** Each new call keeps the other fields of the old one with its id. */
function editCalls(blocks: JsonObject[], calls: ToolCall[], codec: BlockCodec): JsonObject[] {
  const old = blocks.filter((block) => codec.kindOf(block) === 'tool_call');
  const oldCalls = old.map(codec.callOf);
  if (sameJson(oldCalls, calls)) return blocks;
  const edited = calls.map((call) => codec.withCall(call, old[oldCalls.findIndex(({ id }) => id === call.id)]));
  return replaceInOrder(blocks, (block) => old.includes(block), edited);
}

export function editBlocks(blocks: JsonObject[], output: Output, codec: BlockCodec): JsonObject[] {
  const reasoned = editText(blocks, 'reasoning', output.reasoning ?? '', codec);
  return editCalls(editText(reasoned, 'text', output.content ?? '', codec), output.toolCalls, codec);
}
