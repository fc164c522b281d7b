/*
 * Anthropic, Gemini, Bedrock and Ollama send a tool's arguments as an object inside their JSON, so parsing the response
 * rounds long numbers. This finds the model's own text of those arguments, so that captured content can show it.
 */
import type { OutputEvent, ToolCall } from '../../../core/model.js';
import { mayChangeWhenParsed, parseKeepingSource } from '../../../core/util/json-source.js';
import { parseJson } from '../../../core/util/text.js';
import { closingBracket } from '../closing-bracket.js';

/** Inside a JSON string the quotes are escaped, so this matches only real keys. */
const ARGUMENTS_KEY = /"(?:input|args|arguments)"\s*:\s*(?=\{)/g;

const sourcesOfBodies = new WeakMap<object, string[]>();

/** Notes the arguments in a response's text, for `restoreArguments`. */
export function noteArguments(body: unknown, text: string): void {
  if (typeof body !== 'object' || body === null) return;
  const sources = argumentsIn(text);
  if (sources.some(mayChangeWhenParsed)) sourcesOfBodies.set(body, sources);
}

/** Gives each call arguments of the same value that remember their text. */
export function restoreArguments(calls: ToolCall[], body: unknown): void {
  const sources = sourcesOfBodies.get(body as object)?.slice();
  if (!sources) return;
  for (const call of calls) {
    const source = take(sources, JSON.stringify(call.arguments));
    if (source) call.arguments = parseKeepingSource(source);
  }
}

/** The same for one frame of a stream. `data` is the frame's text. */
export function restoreDeltas(events: readonly OutputEvent[], data: string): void {
  let sources: string[] | undefined;
  for (const event of events) {
    if (event.type !== 'tool_call') continue;
    sources ??= argumentsIn(data);
    const source = take(sources, event.argumentsDelta);
    if (source && mayChangeWhenParsed(source)) event.argumentsDelta = source;
  }
}

/** Removes the first source that parses to `json`. Two calls may round to the same value, so each source is used once. */
function take(sources: string[], json: string): string | undefined {
  const index = sources.findIndex((source) => JSON.stringify(parseJson(source)) === json);
  return index < 0 ? undefined : sources.splice(index, 1)[0];
}

function argumentsIn(text: string): string[] {
  const sources: string[] = [];
  ARGUMENTS_KEY.lastIndex = 0;
  while (ARGUMENTS_KEY.test(text)) {
    const start = ARGUMENTS_KEY.lastIndex;
    ARGUMENTS_KEY.lastIndex = closingBracket(text, start + 1, '{', '}') + 1;
    sources.push(text.slice(start, ARGUMENTS_KEY.lastIndex));
  }
  return sources;
}
