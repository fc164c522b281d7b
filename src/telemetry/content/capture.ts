import type { Span } from '@opentelemetry/api';
import type { Attempt, Call } from '../../call/call.js';
import { CallInfo } from '../../call/protocol/call-of.js';
import { guard, warnOnce } from '../../core/diagnostics.js';
import { errorMessage, type ProviderError } from '../../core/errors.js';
import type { LLMResponse } from '../../core/model.js';
import type { CallContext, Ending } from '../../core/types.js';
import { firstCharacters } from '../../core/util/text.js';
import { CONTENT_ATTRIBUTES, CONTENT_FIELDS, type ContentField } from '../names.js';
import type { EndedCall, TracingOptions } from '../options.js';
import { BoundedJson, withoutEnd } from './bounded-json.js';
import { boundedMessages } from './bounded-messages.js';
import { type Content, requestContent, resultContent, toolContent } from './call-content.js';
import { readCaptureVariable } from './capture-variable.js';
import { type LocalContent, local } from './local.js';
import { withoutSecrets } from './provider-blocks.js';

const DEFAULT_MAX_BYTES = 65_536;
/** The size limit for one message or value in a saved run. It is several times the largest context window. */
const MAX_LOCAL_BYTES = 16 * 1024 * 1024;
const MAX_ERROR_CHARACTERS = 1000;
const SHORTEST_KEY = 8;
const MAX_TEXT_CHARACTERS = 10_000;

const savedRequests = new WeakSet<Attempt>();

/**
 * Undefined while capture is off. The viewer turns capture on for itself, unless the app has explicitly turned it off.
 */
export function contentCaptureOf(options: TracingOptions): ContentCapture | undefined {
  const { env } = process;
  const { on, warning } = readCaptureVariable(env);
  // The preload warns with the same subject, so the line appears once.
  if (warning && options.captureContent === undefined) warnOnce(env, warning);
  const asked = options.captureContent ?? on;
  if (!(asked ?? local.output?.hasViewer)) return undefined;
  // The SDK would truncate a longer value itself, which would leave invalid JSON.
  const sdkLimit = Number(env.OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT || env.OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT);
  const maxBytes = options.maxContentBytes ?? DEFAULT_MAX_BYTES;
  return new ContentCapture({
    redact: options.redact ?? ((text) => text),
    maxBytes: sdkLimit > 0 ? Math.min(sdkLimit, maxBytes) : maxBytes,
    decide: typeof asked === 'function' ? asked : undefined,
    isExported: asked !== undefined,
  });
}

interface CaptureSettings {
  redact: (text: string) => string;
  maxBytes: number;
  decide: ((call: EndedCall) => boolean) | undefined;
  isExported: boolean;
}

/** Records content: on the span within its size limit, and in full in a saved run or the viewer. */
export class ContentCapture {
  /** False if content is captured only for the viewer, and so must not be put on a span. */
  readonly isExported: boolean;
  readonly #redact: (text: string) => string;
  readonly #maxBytes: number;
  readonly #decide: CaptureSettings['decide'];
  readonly #json: BoundedJson;

  constructor({ redact, maxBytes, decide, isExported }: CaptureSettings) {
    this.isExported = isExported;
    this.#redact = redact;
    this.#maxBytes = maxBytes;
    this.#decide = decide;
    this.#json = new BoundedJson(redact);
  }

  /** Only `true` allows capture, so a function that throws or returns a promise captures nothing. */
  allows(ended: () => EndedCall): boolean {
    return !this.#decide || guard('captureContent', () => this.#decide?.(ended())) === true;
  }

  allowsCall(call: Call, { agentName }: CallContext, ending: Ending<unknown>): boolean {
    return this.allows(() => {
      const { operation, attributes, kind } = new CallInfo(call);
      const answer = kind === 'model' && ending.status === 'ok' ? (ending.response as LLMResponse) : undefined;
      return { outcome: ending.status, operation, agentName, attributes, finishReason: answer?.finishReason };
    });
  }

  /** Saves the request when it is sent, so that the viewer can show it and a killed process does not lose it. */
  recordRequest(span: Span, attempt: Attempt): void {
    if (this.#decide) return;
    guard('capturing content', () => {
      this.#save(span, requestContent(attempt.call, attempt.ctx, this.#asText));
      // An HTTP request's body is final. A framework may report its request only later, so that is saved again at the
      // end.
      if (attempt.request.text !== undefined) savedRequests.add(attempt);
    });
  }

  /** Records the last request that was sent, and the result. */
  recordCall(span: Span, call: Call, ctx: CallContext, ending: Ending<unknown>): void {
    guard('capturing content', () => {
      const last = call.attempts.at(-1);
      const isSaved = last !== undefined && savedRequests.has(last);
      const request = isSaved && !this.isExported ? {} : requestContent(call, last?.ctx ?? ctx, this.#asText);
      const result = resultContent(call, ending, this.#asText);
      this.#export(span, { ...request, ...result });
      this.#save(span, isSaved ? result : { ...request, ...result });
    });
  }

  recordTool(span: Span, args: unknown[], result: unknown): void {
    guard('capturing content', () => {
      const content = toolContent(args, result);
      this.#export(span, content);
      this.#save(span, content);
    });
  }

  /** Returns the message for the span's status, if it may be exported. */
  recordError(span: Span, error: unknown, credential?: () => unknown): string | undefined {
    const message = guard('capturing an error', () => this.#messageOf(error, credential?.()));
    if (this.isExported) return message;
    if (message) local.output?.addContent(span, { lists: {}, errorMessage: message, isExported: false });
    return undefined;
  }

  /** Serialises a list of texts, which `write` must redact itself. A text that is too long keeps its start. */
  ofTexts(write: (redact: (text: string) => string) => string[]): string {
    return this.#json.ofValue(write(this.#redact), this.#maxBytes, withoutEnd);
  }

  ofText(text: string): string {
    return firstCharacters(this.#redact(text), MAX_TEXT_CHARACTERS);
  }

  #export(span: Span, content: Content): void {
    if (!this.isExported) return;
    const fields = CONTENT_FIELDS.filter((field) => content[field]?.length);
    const values = fields.map((field) => [CONTENT_ATTRIBUTES[field], this.#bounded(field, content[field] ?? [])]);
    span.setAttributes(Object.fromEntries(values));
  }

  #bounded(field: ContentField, items: readonly unknown[]): string {
    if (field === 'arguments' || field === 'result') return this.#json.ofValue(items[0], this.#maxBytes);
    if (field === 'input') return boundedMessages(items as object[], this.#json, this.#maxBytes);
    return this.#json.ofList(
      items,
      field === 'tools' ? 'tools' : field === 'output' ? 'answers' : 'parts',
      this.#maxBytes,
    );
  }

  #save(span: Span, content: Content): void {
    if (!local.output) return;
    const lists: LocalContent['lists'] = {};
    for (const field of CONTENT_FIELDS)
      lists[field] = content[field]?.map((item) => this.#within(item, MAX_LOCAL_BYTES));
    local.output.addContent(span, { lists, isExported: this.isExported });
  }

  readonly #asText = (value: unknown) => this.#within(value, local.output ? MAX_LOCAL_BYTES : this.#maxBytes);

  #within(value: unknown, maxBytes: number): string {
    return this.#json.whole(value, maxBytes) ?? this.#json.ofValue(value, maxBytes);
  }

  /** An error message is content too, since it often quotes the input. An authentication error may quote the key. */
  #messageOf(error: unknown, credential: unknown): string | undefined {
    const status = (error as ProviderError | undefined)?.status;
    if (status === 401 || status === 403) return undefined;
    let message = errorMessage(error).replace(/\w+:\/\/\S+/g, withoutSecrets);
    for (const pair of [credential].flat(2)) {
      const key = Array.isArray(pair) && /auth|key|token/i.test(pair[0]) && String(pair[1]).replace(/^Bearer /, '');
      if (key && key.length >= SHORTEST_KEY) message = message.replaceAll(key, '[redacted]');
    }
    return firstCharacters(this.#redact(message), MAX_ERROR_CHARACTERS);
  }
}
