import { type Attributes, type Context, SpanStatusCode, type Tracer } from '@opentelemetry/api';
import { LRUCache } from 'lru-cache';
import type { Scope } from '../../call/scope.js';
import type { ToolCall } from '../../core/model.js';
import { shared } from '../../core/util/shared.js';
import { firstCharacters } from '../../core/util/text.js';
import type { ContentCapture } from '../content/capture.js';
import { ATTRIBUTE, OPERATION } from '../names.js';
import { set } from '../spans/attributes.js';
import { signatureOf, type ToolResult, valuesIn } from './turn.js';

/** A limit, because a model can put any text in a tool name or id. */
const MAX_NAME_CHARACTERS = 200;

/** The names given to `wrapTool`. These tools are never inferred: if one has no real span, it did not run. */
export const wrappedTools = shared(
  'wrapped-tools',
  () => new LRUCache<string, true>({ maxSize: 10_000, sizeCalculation: () => 1 }),
);

/** A tool that a reply has asked for. It keeps the arguments only if content is captured. */
export class RequestedTool {
  readonly id: string;
  readonly name: string;
  readonly signature: string;
  /** Hashes of its arguments' values. */
  readonly values: readonly number[];
  /** Set once it has a span, real or inferred. */
  hasSpan = false;
  /** Set if a real span was opened that may belong to this request or to an identical one in another run. */
  mayHaveSpan = false;
  readonly #arguments: unknown;

  constructor(call: ToolCall, content: ContentCapture | undefined) {
    this.id = firstCharacters(call.id, MAX_NAME_CHARACTERS);
    this.name = firstCharacters(call.name, MAX_NAME_CHARACTERS);
    this.signature = signatureOf(call);
    this.values = valuesIn(call.arguments);
    this.#arguments = content && call.arguments;
  }

  /** Creates its span, from the end of the response to `endedAt`. With no result, it is marked as only requested. */
  draw(place: ToolPlace, result: ToolResult | undefined, endedAt: number): void {
    if (this.hasSpan || this.mayHaveSpan || wrappedTools.has(this.name)) return;
    this.hasSpan = true;
    const { tracer, scope, parent, startedAt, content } = place;
    const outcome = !result ? 'cancelled' : result.isError ? 'error' : 'ok';
    const attributes: Attributes = {
      ...scope.attributes,
      [ATTRIBUTE.operation]: OPERATION.tool,
      [ATTRIBUTE.inferred]: true,
      [ATTRIBUTE.tool]: this.name,
      [ATTRIBUTE.toolType]: 'function',
      [ATTRIBUTE.outcome]: outcome,
    };
    set(attributes, ATTRIBUTE.toolCallId, this.id);
    set(attributes, ATTRIBUTE.agent, scope.agent?.name);
    set(attributes, ATTRIBUTE.conversationId, scope.agent?.conversationId);
    if (!result) attributes[ATTRIBUTE.toolRequested] = true;
    const span = tracer.startSpan(
      `${OPERATION.tool} ${this.name}`,
      { attributes, startTime: startedAt * 1000 },
      parent,
    );
    if (outcome === 'error')
      span.setAttribute(ATTRIBUTE.errorType, 'tool_error').setStatus({ code: SpanStatusCode.ERROR });
    const agentName = scope.agent?.name ?? '';
    const ended = () =>
      ({ outcome, operation: OPERATION.tool, agentName, attributes: { ...scope.attributes } }) as const;
    if (content && span.isRecording() && content.allows(ended)) {
      content.recordTool(span, [this.#arguments], result?.content);
    }
    span.end((result ? Math.max(endedAt, startedAt) : startedAt) * 1000);
  }
}

/** The parent and start time for the inferred spans of one response's tools. */
export interface ToolPlace {
  readonly tracer: Tracer;
  readonly scope: Scope;
  readonly parent: Context;
  readonly startedAt: number;
  readonly content: ContentCapture | undefined;
}

/**
 * Matches each tool to its result by id, or else by name in order. Results can come in any order, and Gemini's have no
 * ids.
 */
export function resultsOf(tools: readonly RequestedTool[], all: readonly ToolResult[]): (ToolResult | undefined)[] {
  const left = new Set(all.slice(-tools.length));
  const take = (matches: (result: ToolResult) => boolean) => {
    const result = [...left].find(matches);
    if (result) left.delete(result);
    return result;
  };
  const byId = tools.map(({ id, name }) => take((result) => result.id === id && (result.name ?? name) === name));
  return tools.map(({ name }, index) => byId[index] ?? take((result) => result.name === name));
}
