import type { CacheRule } from '../../core/models/model-facts.js';

/** The rule for a model that is not in the table, once its responses have shown that it caches. */
export const USUAL_RULE: CacheRule = { minTokens: 1024, lifetimeSeconds: 300 };

/** The request fields, other than the model, the tools and the messages, that a cached prefix depends on. */
export const CACHED_SETTINGS = [
  'prompt_cache_key',
  'tool_choice',
  'thinking',
  'speed',
  'reasoning',
  'reasoning_effort',
  'verbosity',
  'response_format',
  'text',
  'output_config',
  'service_tier',
  'toolChoice',
  'additionalModelRequestFields',
];

/** The cache markers of Anthropic, the AI SDK, Bedrock and OpenAI. They are not part of the cached prefix. */
export const MARKERS = ['cache_control', 'cacheControl', 'cachePoint', 'prompt_cache_breakpoint'];
