/* The prompts of a capture as text for a snapshot. */
import type { CapturedPromptPart } from '../../call/scope.js';
import { isTurn } from '../../runs/model/span.js';
import { ATTRIBUTE, PART_KINDS } from '../../telemetry/names.js';
import { runningCause, unreadCause } from './blind-spots.js';
import type { CapturedSpan } from './span-collector.js';
import { callsIn } from './tool-calls.js';
import { lineOf } from './trace-tree.js';

/** Keyed by the id of the call's span. */
export type CapturedPrompts = ReadonlyMap<string, readonly CapturedPromptPart[]>;

/** Everything is sorted, so that the snapshot does not depend on the order of the calls. */
export function drawPrompts(spans: readonly CapturedSpan[], prompts: CapturedPrompts | undefined): string {
  if (!prompts) throw unknown('the capture has `explain: false`.');
  const calls = callsIn(spans, 'model').filter(isTurn);
  const cause = unreadCause(spans) ?? runningCause(spans) ?? (calls.length === 0 && 'no chat call was captured.');
  if (cause) throw unknown(cause);
  const blocks = calls.map((call) => {
    const parts = prompts.get(call.spanId);
    if (!parts) throw unknown(`the request of ${lineOf(call)} could not be read.`);
    const agent = call.attributes[ATTRIBUTE.agent];
    const lines = PART_KINDS.flatMap((kind) =>
      parts
        .filter((part) => part.kind === kind)
        .map(drawPart)
        .sort(),
    );
    return [agent === undefined ? 'no named agent' : `agent ${agent}`, ...lines].join('\n');
  });
  return `${[...new Set(blocks)].sort().join('\n\n')}\n`;
}

const unknown = (cause: string) => new Error(`The prompts are unknown: ${cause}`);

function drawPart({ kind, name, text }: CapturedPromptPart): string {
  const label = { model: 'model', setting: name, system: 'system prompt', tool: `tool ${name}` }[kind];
  if ((kind === 'model' || kind === 'setting') && !text.includes('\n')) return `  ${label}: ${text}`;
  const lines = text === '' ? [] : text.split(/\r?\n/);
  return [`  ${label}:`, ...lines.map((line) => line && `    ${line}`)].join('\n');
}
