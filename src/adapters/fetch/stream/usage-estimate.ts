/*
 * Estimates the tokens of a stream that reported no usage, or that was abandoned before it reported its output tokens.
 */
import type { OutputEvent, Usage } from '../../../core/model.js';
import type { ModelRequest } from '../request/request.js';

/** About right for English. Other scripts take more tokens for each character. */
const TOKENS_PER_ASCII = 1 / 4;
const TOKENS_PER_OTHER = 2 / 3;
/** The same guess as findings use. The real figure depends on its size in pixels or pages. */
const TOKENS_PER_ATTACHMENT = 1000;
/** The tokens of images, speech and transcription cannot be estimated from text. */
const TEXT_OPERATIONS = ['chat', 'generate_content', 'text_completion'];
const PROMPT_FIELDS = [
  'system',
  'instructions',
  'systemInstruction',
  'system_instruction',
  'messages',
  'input',
  'contents',
  'prompt',
  'tools',
];

const BASE64 = /^(?:data:[^,]*,)?[A-Za-z\d+/]{256}/;
/** Matches the first non-empty output in a frame's JSON, in any format. Parsing the frame instead would slow every stream. */
const OUTPUT =
  /(?:content|text|delta|arguments|partial_json|thinking|reasoning|response)": ?"(?!")([^"\\]*(?:\\.[^"\\]*)*)/;

function tokensIn(text: string): number {
  let ascii = 0;
  for (let index = 0; index < text.length; index++) if (text.charCodeAt(index) < 128) ascii++;
  return ascii * TOKENS_PER_ASCII + (text.length - ascii) * TOKENS_PER_OTHER;
}

/** A field's name counts as one token, which also covers each message's overhead. */
function tokensInJson(value: unknown): number {
  if (typeof value === 'string') return BASE64.test(value) ? TOKENS_PER_ATTACHMENT : tokensIn(value);
  if (typeof value !== 'object' || value === null) return value === undefined ? 0 : 1;
  return Object.values(value).reduce<number>((sum, each) => sum + 1 + tokensInJson(each), 0);
}

export class UsageEstimate {
  readonly #request: ModelRequest;
  #inputTokens: number | undefined;
  #outputTokens = 0;
  #hasMedia = false;

  constructor(request: ModelRequest) {
    this.#request = request;
  }

  /** `data` is the unparsed text of a frame with output. */
  addFrame(data: string): void {
    const text = OUTPUT.exec(data)?.[1];
    if (text) this.#add(text.includes('\\') ? text.replace(/\\u[\da-f]{4}/gi, 'é').replace(/\\./g, ' ') : text);
  }

  addEvents(events: readonly OutputEvent[]): void {
    for (const event of events) this.#add(event.type === 'tool_call' ? event.argumentsDelta : event.text);
  }

  #add(text: string): void {
    this.#hasMedia ||= text.length >= 256 && BASE64.test(text);
    this.#outputTokens += tokensIn(text);
  }

  /**
   * The `reported` usage with the missing counts estimated. Undefined if none is missing, or if no estimate is possible:
   * the output is audio, or the provider holds a part of the prompt.
   */
  fill(reported: Usage | undefined, isWhole: boolean): Usage | undefined {
    if ((isWhole && reported) || this.#hasMedia) return undefined;
    if (!TEXT_OPERATIONS.includes(this.#request.endpoint.format.operation)) return undefined;
    const outputTokens = Math.ceil(this.#outputTokens);
    // A running total is better than our estimate. A count far below that is a placeholder from the stream's start.
    const hasOutputCount = reported?.outputTokens !== undefined && reported.outputTokens * 2 >= outputTokens;
    if (hasOutputCount || (!isWhole && outputTokens === 0)) return undefined;
    const inputTokens = reported?.inputTokens ?? this.#input();
    return inputTokens ? { ...reported, inputTokens, outputTokens } : undefined;
  }

  #input(): number | undefined {
    const request = this.#request;
    if (request.facts.stateful) return undefined;
    this.#inputTokens ??= Math.ceil(PROMPT_FIELDS.reduce((sum, name) => sum + tokensInJson(request.body[name]), 0));
    return this.#inputTokens;
  }
}
