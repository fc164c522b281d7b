import { DIMENSION } from './metrics/catalogue.js';

/**
 * Every span attribute. The `gen_ai.*` names follow OpenTelemetry's GenAI conventions v1.41, and the next version
 * renames several (see `latest-conventions.ts`). Attributes shared with metrics are in the metrics catalogue, and event
 * names are in `events.ts`.
 */
export const ATTRIBUTE = {
  ...DIMENSION,

  maxTokens: 'gen_ai.request.max_tokens',
  temperature: 'gen_ai.request.temperature',
  topP: 'gen_ai.request.top_p',
  topK: 'gen_ai.request.top_k',
  seed: 'gen_ai.request.seed',
  stopSequences: 'gen_ai.request.stop_sequences',
  frequencyPenalty: 'gen_ai.request.frequency_penalty',
  presencePenalty: 'gen_ai.request.presence_penalty',
  stream: 'gen_ai.request.stream',
  choiceCount: 'gen_ai.request.choice.count',
  encodingFormats: 'gen_ai.request.encoding_formats',
  outputType: 'gen_ai.output.type',
  conversationId: 'gen_ai.conversation.id',
  previousResponseId: 'gen_ai.request.previous_response.id',
  statusCode: 'http.response.status_code',
  resendCount: 'http.request.resend_count',

  unread: 'spanchain.unread',
  route: 'url.template',
  method: 'http.request.method',

  originalModel: 'spanchain.request.original_model',

  requestId: 'spanchain.request_id',
  serviceTier: 'spanchain.service_tier',
  responseId: 'gen_ai.response.id',
  finishReasons: 'gen_ai.response.finish_reasons',
  timeToFirstChunk: 'gen_ai.response.time_to_first_chunk',
  searchUnits: 'spanchain.usage.search_units',
  dimensionCount: 'gen_ai.embeddings.dimension.count',

  inputTokens: 'gen_ai.usage.input_tokens',
  outputTokens: 'gen_ai.usage.output_tokens',
  cacheReadTokens: 'gen_ai.usage.cache_read.input_tokens',
  cacheCreationTokens: 'gen_ai.usage.cache_creation.input_tokens',
  cacheWriteTokens: 'gen_ai.usage.cache_write.input_tokens',
  reasoningTokens: 'gen_ai.usage.reasoning.output_tokens',

  agentDescription: 'gen_ai.agent.description',
  toolCallId: 'gen_ai.tool.call.id',
  toolDescription: 'gen_ai.tool.description',
  toolType: 'gen_ai.tool.type',

  workflow: 'gen_ai.workflow.name',
  graphNode: 'langgraph.node',
  graphStep: 'langgraph.step',

  mcpMethod: 'mcp.method.name',
  mcpSession: 'mcp.session.id',
  mcpVersion: 'mcp.protocol.version',
  rpcRequestId: 'jsonrpc.request.id',

  inputMessages: 'gen_ai.input.messages',
  outputMessages: 'gen_ai.output.messages',
  systemInstructions: 'gen_ai.system_instructions',
  toolDefinitions: 'gen_ai.tool.definitions',
  toolArguments: 'gen_ai.tool.call.arguments',
  toolResult: 'gen_ai.tool.call.result',

  scoreValue: 'gen_ai.evaluation.score.value',
  scoreLabel: 'gen_ai.evaluation.score.label',
  scoreExplanation: 'gen_ai.evaluation.explanation',

  inferred: 'spanchain.inferred',
  toolRequested: 'spanchain.tool.requested',

  attempts: 'spanchain.attempts',
  skippedMiddleware: 'spanchain.middleware.skipped',
  cost: 'spanchain.cost.usd',
  costForLangfuse: 'gen_ai.usage.cost',
  costForDatadog: 'gen_ai.cost.estimated_total',
  costPartial: 'spanchain.cost.partial',
  costSaved: 'spanchain.cost.saved_usd',

  contextToolsTokens: 'spanchain.context.tools_tokens',
  contextSystemTokens: 'spanchain.context.system_tokens',
  contextMessagesTokens: 'spanchain.context.messages_tokens',
  contextToolResultsTokens: 'spanchain.context.tool_results_tokens',

  promptOutline: 'spanchain.prompt.outline',
  promptTexts: 'spanchain.prompt.texts',

  turn: 'spanchain.replay.turn',
  replayedInputTokens: 'spanchain.replay.input_tokens',
  replayedOutputTokens: 'spanchain.replay.output_tokens',
  replayedCost: 'spanchain.replay.cost_usd',

  savedInputTokens: 'spanchain.saved.input_tokens',
  savedOutputTokens: 'spanchain.saved.output_tokens',

  totalModelCalls: 'spanchain.total.model_calls',
  totalInputTokens: 'spanchain.total.input_tokens',
  totalOutputTokens: 'spanchain.total.output_tokens',
  totalCost: 'spanchain.total.cost_usd',
  totalSaved: 'spanchain.total.saved_usd',
  totalPartialCalls: 'spanchain.total.partial_calls',
  totalUnpricedCalls: 'spanchain.total.unpriced_calls',
  totalUnreadCalls: 'spanchain.total.unread_calls',
} as const;

export const OPERATION = {
  agent: 'invoke_agent',
  tool: 'execute_tool',
  workflow: 'invoke_workflow',
} as const;

/** Under `chainSpans`: the first word of a middleware's span name, and the name of an attempt's span. */
export const MIDDLEWARE_SPAN = 'middleware';
export const ATTEMPT_SPAN = 'attempt';

/** The first word of the span name of a request that may be billed and that no wire format reads. */
export const UNREAD_SPAN = 'unread';

/** The first word of the name of a score's span. */
export const SCORE_SPAN = 'score';

/** The first word of the span name of a graph's node. */
export const NODE_SPAN = 'node';
/** The first word of the span name of a workflow's step. */
export const STEP_SPAN = 'step';

/** Appended to a captured list, object or prompt text that was truncated. */
export const CUT = '…[cut]';
/** Replaces the middle of a captured text that was truncated. */
export const leftOut = (characters: number): string => `…[${characters} characters left out]…`;
/** Matches `CUT` and `leftOut`. */
export const CUT_MARK = /…\[cut\]|…\[\d+ characters left out\]…/;
/** The type of the placeholder part for messages, parts or tools that did not fit. */
export const OMITTED_PART = 'omitted';
/** The type of a part that names content stored at the provider, such as a stored prompt. */
export const STORED_PART = 'stored_content';

/** The kinds of captured content, and the attribute of each. */
export const CONTENT_ATTRIBUTES = {
  instructions: ATTRIBUTE.systemInstructions,
  input: ATTRIBUTE.inputMessages,
  tools: ATTRIBUTE.toolDefinitions,
  output: ATTRIBUTE.outputMessages,
  arguments: ATTRIBUTE.toolArguments,
  result: ATTRIBUTE.toolResult,
} as const;
export type ContentField = keyof typeof CONTENT_ATTRIBUTES;
export const CONTENT_FIELDS = Object.keys(CONTENT_ATTRIBUTES) as ContentField[];

/** The kinds of item in `spanchain.prompt.outline`. */
export const PART_KINDS = ['model', 'setting', 'system', 'tool'] as const;
export type PartKind = (typeof PART_KINDS)[number];

/** The fields of a tool. Each is hashed separately. */
export const TOOL_FIELDS = ['description', 'schema', 'options'] as const;

/** The counts of `Usage` that are reported: the span attribute and the `gen_ai.token.type` of each. */
export const TOKEN_COUNTS = [
  { field: 'inputTokens', attribute: ATTRIBUTE.inputTokens, type: 'input' },
  { field: 'outputTokens', attribute: ATTRIBUTE.outputTokens, type: 'output' },
  { field: 'cacheReadTokens', attribute: ATTRIBUTE.cacheReadTokens, type: 'cache_read' },
  { field: 'cacheCreationTokens', attribute: ATTRIBUTE.cacheCreationTokens, type: 'cache_creation' },
  { field: 'reasoningTokens', attribute: ATTRIBUTE.reasoningTokens, type: 'reasoning' },
] as const;
