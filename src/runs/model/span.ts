import { isSideOperation } from '../../core/subject.js';
import { ATTEMPT_SPAN, ATTRIBUTE, MIDDLEWARE_SPAN, OPERATION } from '../../telemetry/names.js';

export type Values = Record<string, unknown>;

export interface SpanEvent {
  name: string;
  time: number;
  attributes: Values;
}

/** A span as plain data, whether it comes from the SDK or from a file. Times are seconds since the epoch. */
export interface Span {
  traceId: string;
  spanId: string;
  parentSpanId: string | undefined;
  name: string;
  service?: string;
  /** Whether its kind is CLIENT. */
  client: boolean;
  start: number;
  end: number;
  running?: boolean;
  failed: boolean;
  statusMessage: string | undefined;
  attributes: Values;
  events: readonly SpanEvent[];
  /** Whether the SDK dropped some of its attributes, or some of its events, at a limit. */
  lostAttributes?: boolean;
  lostEvents?: boolean;
  /** Whether a saved run has an unread call below this call or agent's run. */
  hasUnreadCalls?: boolean;
  /** How many events its call had when it started, and when it ended. Only a live span knows that. */
  eventRange?: EventRange;
  /** Its full content, if the file stores that separately from the attributes. */
  content?: SpanContent;
}

/**
 * Each text is JSON in the shapes of the GenAI conventions. The spans of one conversation share their texts, so a long
 * history costs only its list. An item is undefined if the file has lost it.
 */
export interface SpanContent {
  /** The parts of a system prompt that was sent separately from the messages. */
  instructions?: readonly (string | undefined)[];
  input?: readonly (string | undefined)[];
  output?: readonly (string | undefined)[];
  tools?: readonly (string | undefined)[];
  /** A tool call's arguments, and its result. Each list has one item. */
  arguments?: readonly (string | undefined)[];
  result?: readonly (string | undefined)[];
}

export interface EventRange {
  from: number;
  to: number;
}

export type Role = 'model' | 'tool' | 'agent';

/** The operations of the GenAI conventions that ask a model, and those that do not. */
const WITH_MODEL = new Set<unknown>(['chat', 'generate_content', 'text_completion', 'embeddings']);
const WITHOUT_MODEL = new Set<unknown>([OPERATION.workflow, 'create_agent', 'retrieval']);

export function roleOf({ attributes }: Pick<Span, 'attributes'>): Role | undefined {
  const operation = attributes[ATTRIBUTE.operation];
  if (operation === OPERATION.agent) return 'agent';
  if (operation === OPERATION.tool) return 'tool';
  if (operation === undefined || WITHOUT_MODEL.has(operation)) return undefined;
  // Instrumentations invent their own operation names, for steps and tasks as well as for model calls.
  return WITH_MODEL.has(operation) || isOurs({ attributes }) || ATTRIBUTE.requestModel in attributes
    ? 'model'
    : undefined;
}

/** Whether a model call is a turn of a conversation. Embedding and image calls are not. */
export const isTurn = ({ attributes }: Pick<Span, 'attributes'>): boolean =>
  !isSideOperation(attributes[ATTRIBUTE.operation]);

/** Whether spanchain made the span. Only its spans have the outcome attribute. */
export const isOurs = ({ attributes }: Pick<Span, 'attributes'>): boolean => ATTRIBUTE.outcome in attributes;

/** Whether spanchain inferred the span from the requests, rather than seeing the agent or the tool run. */
export const isInferred = ({ attributes }: Pick<Span, 'attributes'>): boolean =>
  attributes[ATTRIBUTE.inferred] === true;

/** Whether the model asked for this tool, and no request carried its result. */
export const isOnlyRequested = ({ attributes }: Pick<Span, 'attributes'>): boolean =>
  attributes[ATTRIBUTE.toolRequested] === true;

/** An MCP client's span duplicates the enclosing tool span, or the server's span. */
export const isMcpClient = ({ attributes, client }: Pick<Span, 'attributes' | 'client'>): boolean =>
  client && ATTRIBUTE.mcpMethod in attributes;

/** Whether the span is a middleware's or an attempt's. */
export const isChainSpan = ({ name }: Pick<Span, 'name'>): boolean =>
  name === ATTEMPT_SPAN || name.startsWith(`${MIDDLEWARE_SPAN} `);

/** The first of these attributes that is a number. */
export function numberIn(attributes: Values, ...keys: string[]): number | undefined {
  for (const key of keys) {
    const value = attributes[key];
    if (typeof value === 'number' && Number.isFinite(value)) return value;
  }
  return undefined;
}

/** The first of these attributes that has text. */
export function textIn(attributes: Values, ...keys: string[]): string | undefined {
  for (const key of keys) {
    const value = attributes[key];
    if (typeof value === 'string' && value) return value;
  }
  return undefined;
}

export const modelOf = ({ attributes }: Span): string | undefined =>
  textIn(attributes, ATTRIBUTE.requestModel, ATTRIBUTE.responseModel);

export const agentOf = ({ attributes }: Span): string | undefined => textIn(attributes, ATTRIBUTE.agent);

export const toolOf = ({ attributes, name }: Pick<Span, 'attributes' | 'name'>): string =>
  textIn(attributes, ATTRIBUTE.tool) ?? name.replace(`${OPERATION.tool} `, '');

/**
 * The tokens and the cost of a model call. A replayed one counts as it was recorded, so that runs can be compared
 * without an API key.
 */
export const usageOf = ({ attributes }: Span) => ({
  input: numberIn(attributes, ATTRIBUTE.inputTokens, ATTRIBUTE.replayedInputTokens),
  output: numberIn(attributes, ATTRIBUTE.outputTokens, ATTRIBUTE.replayedOutputTokens),
  cost: numberIn(attributes, ATTRIBUTE.cost, ATTRIBUTE.replayedCost),
});

export const isEstimated = ({ attributes }: Pick<Span, 'attributes'>): boolean =>
  attributes[ATTRIBUTE.usageEstimated] === true;

/** Whether a model call was cancelled or failed after the answer had started, but before the usage was reported. */
export function isCutShort({ attributes }: Pick<Span, 'attributes'>): boolean {
  if ((attributes[ATTRIBUTE.outcome] ?? 'ok') === 'ok' || ATTRIBUTE.finishReasons in attributes) return false;
  if (isEstimated({ attributes })) return false;
  const wasLeft = attributes[ATTRIBUTE.outcome] === 'cancelled' && ATTRIBUTE.inputTokens in attributes;
  return wasLeft || ATTRIBUTE.timeToFirstChunk in attributes;
}

/** The parts of a model call's input, in the order in which a provider reads them. */
export const CONTEXT_PARTS = [
  { key: 'toolsTokens', label: 'tools', attribute: ATTRIBUTE.contextToolsTokens },
  { key: 'systemTokens', label: 'system', attribute: ATTRIBUTE.contextSystemTokens },
  { key: 'messagesTokens', label: 'messages', attribute: ATTRIBUTE.contextMessagesTokens },
  { key: 'toolResultsTokens', label: 'tool results', attribute: ATTRIBUTE.contextToolResultsTokens },
] as const;

/** The tokens of each of `CONTEXT_PARTS`, if the span has them. */
export function contextOf({ attributes }: Span): number[] | undefined {
  const tokens = CONTEXT_PARTS.map(({ attribute }) => numberIn(attributes, attribute) ?? 0);
  return tokens.some((count) => count > 0) ? tokens : undefined;
}

/** The approximate size of the values in memory. */
export const charactersIn = (attributes: Values): number =>
  Object.values(attributes).reduce<number>(
    (sum, value) => sum + (typeof value === 'string' ? value : (JSON.stringify(value) ?? '')).length,
    0,
  );
