/** What OpenAI's formats have in common. */
import type { Billing, LLMConfig, Usage } from '../../../core/model.js';
import type { JsonObject, StreamFormat, WireRequest } from '../../format.js';
import { FinishReasonMap, less, overwrite, sum, unitsOf, usageOf } from '../../shared/answer.js';
import { asCount, asObject, asObjects, asText, defined, isObject, unlessEmpty } from '../../shared/json.js';
import type { SettingNames } from '../../shared/settings.js';
import { unknownCountsIn } from '../../shared/unknown-usage.js';

const DEPLOYMENT = /(?<=\/deployments\/)[^/]+/;
/**
 * The alternatives omit the opening quote. Starting with a quote is five times slower, because JSON is full of them.
 */
const NOT_PLAIN = /reason"\s*:\s*"|usage"\s*:\s*\{|error"\s*:/;

export const DONE = '[DONE]';

export const SAMPLING: SettingNames = [
  ['model', 'model'],
  ['temperature', 'temperature'],
  ['topP', 'top_p'],
  ['topK', 'top_k'],
  ['seed', 'seed'],
  ['stopSequences', 'stop'],
  ['frequencyPenalty', 'frequency_penalty'],
  ['presencePenalty', 'presence_penalty'],
  ['choiceCount', 'n'],
];

export const FINISH_REASONS = new FinishReasonMap({
  tool_calls: 'tool_calls',
  function_call: 'tool_calls',
  length: 'length',
  model_length: 'length',
});

/** Azure names a deployment in the URL, and then the body need not name a model. */
export function modelOf({ url, body }: WireRequest): string | undefined {
  return asText(body.model) ?? DEPLOYMENT.exec(url.pathname)?.[0];
}

/** Azure uses the URL and ignores the body's model, so changing the model means changing the deployment. */
export function urlForModel(request: WireRequest, model: string | undefined): URL {
  if (!model || model === modelOf(request) || !DEPLOYMENT.test(request.url.pathname)) return request.url;
  const url = new URL(request.url);
  url.pathname = url.pathname.replace(DEPLOYMENT, encodeURIComponent(model));
  return url;
}

export function outputTypeOf(format: unknown): LLMConfig['outputType'] {
  const { type } = asObject(format);
  if (type === 'json_object' || type === 'json_schema') return 'json';
  return type === 'text' ? type : undefined;
}

export function encodeError(message: string, status: number, code: string): JsonObject {
  return { error: { message, type: status >= 500 ? 'server_error' : 'invalid_request_error', param: null, code } };
}

/** The field names of a format's usage, derived from its names for input and output tokens. */
export function usageNames(input: string, output: string) {
  return { input, output, inputDetails: `${input}_details`, outputDetails: `${output}_details` };
}

type UsageNames = ReturnType<typeof usageNames>;
export const COMPLETION_USAGE = usageNames('prompt_tokens', 'completion_tokens');

export function decodeUsage(wire: unknown, names: UsageNames): Usage | undefined {
  if (!isObject(wire)) return undefined;
  const { input, output } = names;
  const inputDetails = asObject(wire[names.inputDetails]);
  const outputDetails = asObject(wire[names.outputDetails]);
  // xAI counts reasoning separately from the output. We can tell from the total.
  const withReasoning = sum(wire[output], outputDetails.reasoning_tokens);
  const reasoningIsApart = asCount(wire[output]) !== undefined && wire.total_tokens === sum(wire[input], withReasoning);
  return usageOf({
    inputTokens: wire[input],
    outputTokens: reasoningIsApart ? withReasoning : wire[output],
    cacheReadTokens: inputDetails.cached_tokens ?? wire.prompt_cache_hit_tokens ?? wire.cached_tokens,
    cacheCreationTokens: inputDetails.cache_write_tokens,
    cacheCreation12hTokens: asObject(inputDetails.cache_write_tokens_details).ttl_12h_tokens,
    reasoningTokens: outputDetails.reasoning_tokens,
    inputAudioTokens: inputDetails.audio_tokens,
    outputAudioTokens: outputDetails.audio_tokens,
  });
}

const XAI_TICKS_PER_USD = 1e10;

/** The counts that we read, and those that only repeat or subdivide one of them. */
const KNOWN_COUNTS = new Set(
  [
    ...['prompt', 'completion', 'input', 'output', 'total', 'text', 'image', 'audio', 'reasoning', 'citation'],
    ...['cached', 'cache_write', 'ttl_30m', 'ttl_12h', 'prompt_cache_hit', 'prompt_cache_miss', 'cache_read_input'],
    ...['accepted_prediction', 'rejected_prediction'],
  ]
    .map((name) => `${name}_tokens`)
    .concat('num_search_queries', 'request_count', 'cost', 'cost_details'),
);

/** What compatible servers add to the usage, and the counts that we do not know. */
export function decodeBilling(wire: unknown, names: UsageNames): Billing | undefined {
  if (!isObject(wire)) return undefined;
  const { cost, cost_in_usd_ticks: ticks, citation_tokens, num_search_queries, reasoning_tokens } = wire;
  // With the user's own key, OpenRouter's cost is only its fee, and the provider bills the rest.
  const upstream = wire.is_byok === true ? asObject(wire.cost_details).upstream_inference_cost : undefined;
  const usd = typeof ticks === 'number' ? ticks / XAI_TICKS_PER_USD : sum(asObject(cost).total_cost ?? cost, upstream);
  const unknownCounts = unknownCountsIn(wire, KNOWN_COUNTS);
  if (citation_tokens === undefined && num_search_queries === undefined) return unlessEmpty({ usd, unknownCounts });
  // Perplexity counts citations and reasoning separately from the output.
  const units = unitsOf({
    output: sum(wire[names.output], citation_tokens, reasoning_tokens),
    output_citation: citation_tokens,
    output_reasoning: reasoning_tokens,
    web_searches: num_search_queries,
  });
  return unlessEmpty({ usd, units, unknownCounts });
}

export function encodeUsage(usage: Usage, names: UsageNames, original: unknown): JsonObject {
  const { input, output, inputDetails, outputDetails } = names;
  const wire = asObject(original);
  const for12Hours = usage.cacheCreation12hTokens;
  return defined({
    ...wire,
    [input]: usage.inputTokens ?? 0,
    [output]: usage.outputTokens ?? 0,
    total_tokens: sum(usage.inputTokens, usage.outputTokens) ?? 0,
    [inputDetails]: overwrite(asObject(wire[inputDetails]), {
      cached_tokens: usage.cacheReadTokens,
      cache_write_tokens: usage.cacheCreationTokens,
      cache_write_tokens_details:
        for12Hours === undefined
          ? undefined
          : { ttl_30m_tokens: less(usage.cacheCreationTokens, for12Hours) ?? 0, ttl_12h_tokens: for12Hours },
      audio_tokens: usage.inputAudioTokens,
    }),
    [outputDetails]: overwrite(asObject(wire[outputDetails]), {
      reasoning_tokens: usage.reasoningTokens,
      audio_tokens: usage.outputAudioTokens,
    }),
  });
}

/** Whether a chunk has no finish reason, usage or error. A quote inside a JSON string is escaped, so cannot match. */
export function hasOnlyOutput(data: string): boolean {
  return !NOT_PLAIN.test(data);
}

export const usageOption: StreamFormat['usageOption'] = {
  field: 'stream_options',
  add(body) {
    const options = asObject(body.stream_options);
    if (options.include_usage !== undefined) return undefined;
    return { ...body, stream_options: { ...options, include_usage: true } };
  },
  isAddedFrame: ({ data }) => isObject(data) && isObject(data.usage) && asObjects(data.choices).length === 0,
};
