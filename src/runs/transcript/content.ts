import { ATTRIBUTE, OMITTED_PART } from '../../telemetry/names.js';
import { roleOf, type Span, type SpanContent, textIn, toolOf as toolNameOf } from '../model/span.js';
import { attributeContent } from './attribute-content.js';
import { isJson, type JsonText, plainText } from './json-text.js';
import { gapMessage, isSystem, messageOf, resultOf, stoppedBy, textPart, toolOf } from './messages.js';
import { lostMessages, lostTools } from './silent-cuts.js';
import type { Content, Message, Part, Tool } from './types.js';

const LOST_MESSAGE = gapMessage('A message is missing from the file.');
const LOST_PART = JSON.stringify({
  type: OMITTED_PART,
  content: '[A part of the system prompt is missing from the file]',
});
const DROPPED = gapMessage('Messages may be missing: the span had more attributes or events than its SDK keeps.');

/** Reads the content of spans. It parses each text once, so use one reader for the spans that share a history. */
export class MessageReader {
  readonly #inputs = new Map<JsonText, Message>();
  readonly #outputs = new Map<JsonText, Message>();
  readonly #tools = new Map<JsonText, Tool | string>();
  readonly #spans = new WeakMap<Span, Content>();

  read(span: Span): Content {
    const content = this.#spans.get(span) ?? this.#readUncached(span);
    this.#spans.set(span, content);
    return content;
  }

  #readUncached(span: Span): Content {
    const content = span.content ?? attributeContent(span);
    if (roleOf(span) === 'tool') return toolCallContent(span, content);

    const input = (content.input ?? []).map((json) => readMessage(this.#inputs, json, 'user'));
    if (content.instructions?.length) {
      const parts = content.instructions.map((json) => (json !== undefined && isJson(json) ? json : LOST_PART));
      input.unshift(readMessage(this.#inputs, `{"role":"system","parts":[${parts.join()}]}`, 'system'));
    }
    const output = (content.output ?? []).map((json) => readMessage(this.#outputs, json, 'assistant'));
    const listed = (content.tools ?? []).map((json) => this.#readTool(json));
    const tools = listed.filter((each) => typeof each !== 'string');
    const toolGaps = listed.filter((each) => typeof each === 'string');

    if (!span.content) {
      const lost = lostMessages(span, input);
      if (lost)
        input.splice(
          Math.max(
            input.findIndex((each) => !isSystem(each)),
            0,
          ),
          0,
          gapMessage(lost),
        );
      if (input.length > 0 && (span.lostAttributes || span.lostEvents)) input.push(DROPPED);
      const lostTool = toolGaps.length === 0 && lostTools(span);
      if (lostTool) toolGaps.push(lostTool);
    }
    // Some instrumentations put the finish reason only on the span, and a content filter may leave no answer at all.
    const stopped = stoppedBy(
      [span.attributes[ATTRIBUTE.finishReasons]].flat().find((each) => typeof each === 'string'),
    );
    if (stopped && input.length > 0 && !output[0]?.stopped) {
      output[0] = { role: 'assistant', parts: [], ...output[0], stopped };
    }
    return { input, output, tools, toolGaps };
  }

  #readTool(json: JsonText | undefined): Tool | string {
    const known = json !== undefined && this.#tools.get(json);
    if (known) return known;
    if (json === undefined || !isJson(json)) return 'A tool is missing from the file.';
    const tool = toolOf(json.trim());
    this.#tools.set(json, tool);
    return tool;
  }
}

function readMessage(known: Map<JsonText, Message>, json: JsonText | undefined, role: string): Message {
  if (json === undefined) return LOST_MESSAGE;
  let message = known.get(json);
  if (!message) {
    message = isJson(json) ? messageOf(json.trim(), role) : LOST_MESSAGE;
    known.set(json, message);
  }
  return message;
}

function toolCallContent(span: Span, content: SpanContent): Content {
  const names = { name: toolNameOf(span), id: textIn(span.attributes, ATTRIBUTE.toolCallId) };
  const messages = (role: string, list: SpanContent['result'], read: (json: JsonText) => Part): Message[] =>
    (list ?? []).map((json) =>
      json !== undefined && isJson(json) ? { role, parts: [{ ...read(json.trim()), ...names }] } : LOST_MESSAGE,
    );
  return {
    input: messages('arguments', content.arguments, (json) => textPart('call', plainText(json))),
    output: messages('result', content.result, (json) => resultOf(span.failed ? { is_error: 'true' } : {}, json)),
    tools: [],
    toolGaps: [],
  };
}

export const hasContent = ({ input, output }: Content): boolean => input.length + output.length > 0;
