import { ATTRIBUTE, OPERATION } from '../../telemetry/names.js';
import { modelOf, numberIn, roleOf, type Span, textIn } from '../model/span.js';

/** What a model call cost in US dollars, if its price is known. */
export type Pricer = (call: {
  provider: string | undefined;
  model: string;
  serviceTier: string | undefined;
  usage: { inputTokens?: number; outputTokens?: number; cacheReadTokens?: number; cacheCreationTokens?: number };
}) => { usd: number; partial: boolean } | undefined;

const KINDS = { agent: OPERATION.agent, tool: OPERATION.tool };

/** How OpenInference, OpenLLMetry, Genkit and the AI SDK say what a span is, by the attribute and its value in lower case. */
const OPERATIONS = Object.entries({
  'openinference.span.kind': { ...KINDS, llm: 'chat', embedding: 'embeddings' },
  'traceloop.span.kind': { ...KINDS, workflow: OPERATION.workflow },
  'llm.request.type': { chat: 'chat', completion: 'text_completion', embedding: 'embeddings' },
  'genkit:metadata:subtype': {
    ...KINDS,
    'tool.v2': OPERATION.tool,
    flow: OPERATION.workflow,
    model: 'chat',
    embedder: 'embeddings',
  },
  'ai.operationId': {
    'ai.toolcall': OPERATION.tool,
    'ai.embed.doembed': 'embeddings',
    'ai.embedmany.doembed': 'embeddings',
  },
}).map(([key, operations]) => [key, new Map<unknown, string>(Object.entries(operations))] as const);

/** For each of our attributes, its names in those libraries and in older GenAI conventions. */
const OTHER_NAMES = {
  model: Object.entries({
    [ATTRIBUTE.provider]: ['gen_ai.system', 'llm.provider', 'llm.system', 'ai.model.provider'],
    [ATTRIBUTE.requestModel]: ['llm.model_name', 'embedding.model_name', 'ai.model.id', 'genkit:name'],
    [ATTRIBUTE.inputTokens]: ['gen_ai.usage.prompt_tokens', 'llm.token_count.prompt', 'ai.usage.tokens'],
    [ATTRIBUTE.outputTokens]: ['gen_ai.usage.completion_tokens', 'llm.token_count.completion'],
    [ATTRIBUTE.cacheReadTokens]: [
      'gen_ai.usage.cache_read_input_tokens',
      'llm.token_count.prompt_details.cache_read',
      'ai.usage.cachedInputTokens',
    ],
    [ATTRIBUTE.cacheCreationTokens]: [
      'gen_ai.usage.cache_creation_input_tokens',
      'llm.token_count.prompt_details.cache_write',
    ],
    [ATTRIBUTE.cost]: [ATTRIBUTE.costForLangfuse, 'llm.cost.total', ATTRIBUTE.costForDatadog],
  }),
  tool: Object.entries({
    [ATTRIBUTE.tool]: ['tool.name', 'traceloop.entity.name', 'ai.toolCall.name', 'genkit:name'],
    [ATTRIBUTE.toolCallId]: ['ai.toolCall.id'],
    [ATTRIBUTE.toolArguments]: [
      'input.value',
      'traceloop.entity.input',
      'ai.toolCall.args',
      'genkit:input',
      'gcp.vertex.agent.tool_call_args',
    ],
    [ATTRIBUTE.toolResult]: [
      'output.value',
      'traceloop.entity.output',
      'ai.toolCall.result',
      'genkit:output',
      'gcp.vertex.agent.tool_response',
    ],
  }),
  agent: Object.entries({ [ATTRIBUTE.agent]: ['agent.name', 'traceloop.entity.name'] }),
};

/** Google ADK adds a span with this tool name when it joins the results of parallel tools. No tool ran in it. */
const ADK_MERGED_TOOLS = '(merged tools)';

/** Gives another instrumentation's span the attributes that ours would have. */
export function translate(span: Span, price: Pricer): void {
  const { attributes } = span;
  if (attributes[ATTRIBUTE.tool] === ADK_MERGED_TOOLS) {
    delete attributes[ATTRIBUTE.operation];
    return;
  }
  const operation = attributes[ATTRIBUTE.operation] ?? operationOf(span);
  if (operation === undefined) return;
  attributes[ATTRIBUTE.operation] = operation;
  const role = roleOf(span);
  for (const [ours, others] of role ? OTHER_NAMES[role] : []) {
    const other = others.find((name) => name in attributes);
    if (other) attributes[ours] ??= attributes[other];
  }
  if (role === 'agent') attributes[ATTRIBUTE.agent] ??= span.name.replace(`${OPERATION.agent} `, '');
  if (role === 'model') addCost(span, price);
}

function operationOf({ attributes, name }: Span): string | undefined {
  for (const [key, operations] of OPERATIONS) {
    const operation = operations.get(textIn(attributes, key)?.toLowerCase());
    if (operation) return operation;
  }
  // Google ADK sets no attribute on the span of a tool that throws.
  if (name.startsWith(`${OPERATION.tool} `)) return OPERATION.tool;
  return ATTRIBUTE.requestModel in attributes ? 'chat' : undefined;
}

function addCost(span: Span, price: Pricer): void {
  const { attributes } = span;
  const cacheReadTokens = numberIn(attributes, ATTRIBUTE.cacheReadTokens);
  const cacheCreationTokens = numberIn(attributes, ATTRIBUTE.cacheCreationTokens);
  const cached = (cacheReadTokens ?? 0) + (cacheCreationTokens ?? 0);
  let inputTokens = numberIn(attributes, ATTRIBUTE.inputTokens);
  // Some pass on Anthropic's count of input, which leaves the cached tokens out.
  if (inputTokens !== undefined && inputTokens < cached) {
    inputTokens += cached;
    attributes[ATTRIBUTE.inputTokens] = inputTokens;
  }
  const model = textIn(attributes, ATTRIBUTE.responseModel) ?? modelOf(span);
  const outputTokens = numberIn(attributes, ATTRIBUTE.outputTokens);
  if (!model || ATTRIBUTE.cost in attributes || (inputTokens ?? outputTokens) === undefined) return;
  const cost = price({
    provider: textIn(attributes, ATTRIBUTE.provider)?.toLowerCase(),
    model,
    serviceTier: textIn(attributes, 'openai.response.service_tier', 'gen_ai.openai.response.service_tier'),
    usage: { inputTokens, outputTokens, cacheReadTokens, cacheCreationTokens },
  });
  if (cost) attributes[ATTRIBUTE.cost] = cost.usd;
  if (cost?.partial) attributes[ATTRIBUTE.costPartial] = true;
}
