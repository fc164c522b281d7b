import type { RequestRules } from '../../../core/models/model-facts.js';
import { providerOf } from '../../providers.js';
import { asObject } from '../../shared/json.js';
import { Untranslatable } from '../../translate/plain.js';
import { isCommonImageOrPdf, PLAIN_TOOL_NAME, type TranslationRules, withoutStrict } from '../../translate/rules.js';
import {
  bearer,
  HANDLED_FIELDS,
  isFromOpenAI,
  openaiIntent,
  refusalAsText,
  schemaForOpenAI,
} from '../openai-common/translation.js';
import { openaiChat } from './index.js';

export const openaiChatTranslation: TranslationRules = {
  wireFormat: openaiChat,
  source: {
    essential: ['audio', 'logprobs', 'web_search_options', 'functions', 'data_sources'],
    handled: [...HANDLED_FIELDS, 'response_format', 'modalities'],
    intent: (fields) => openaiIntent(fields, asObject(fields.response_format)),
    parts: refusalAsText,
  },
  target: {
    path: () => '/chat/completions',
    headers: bearer,
    lacks: ['topK'],
    maxStopSequences: 4,
    toolName: PLAIN_TOOL_NAME,
    tool: (tool, plain) =>
      tool.strict && isFromOpenAI(plain)
        ? { ...tool, providerData: { function: { strict: true } } }
        : withoutStrict(tool, plain),
    fields({ plain, rules, config, stream, url }) {
      const { toolChoice, tools, json } = plain;
      const json_schema = schemaForOpenAI(plain);
      const limit =
        rules.completionTokens || providerOf(url)?.endsWith('openai') ? 'max_completion_tokens' : 'max_tokens';
      return {
        [limit]: config.maxTokens,
        stream_options: stream ? { include_usage: true } : undefined,
        tool_choice: typeof toolChoice === 'object' ? { type: 'function', function: toolChoice } : toolChoice,
        parallel_tool_calls: plain.oneCallAtATime ? false : undefined,
        reasoning_effort: tools.length > 0 ? effortWithTools(rules) : undefined,
        response_format: json && (json_schema ? { type: 'json_schema', json_schema } : { type: 'json_object' }),
      };
    },
    // OpenAI rejects JSON mode unless the prompt also asks for JSON.
    jsonInstruction: (content) => ({ role: 'system', content }),
    // Anthropic continues a final assistant turn, whereas OpenAI starts a new answer after it.
    takesPrefill: isFromOpenAI,
    takesMedia: (mimeType, form) => isCommonImageOrPdf(mimeType) && !(mimeType === 'application/pdf' && form === 'uri'),
    takesMediaInResults: false,
  },
  sameProvider: {
    modelSpecificFields: ['reasoning_effort', 'reasoning', 'verbosity'],
    finishConfig(config, rules) {
      const providerData = { ...config.providerData };
      if (config.tools?.length) providerData.reasoning_effort = effortWithTools(rules);
      if (!rules.completionTokens) return { ...config, providerData };
      return {
        ...config,
        maxTokens: undefined,
        providerData: { ...providerData, max_completion_tokens: config.maxTokens },
      };
    },
  },
};

/**
 * If a model needs reasoning off to use tools, but cannot turn it off, it supports tools only in the Responses format.
 */
function effortWithTools({ toolsWithoutReasoning, alwaysReasons }: RequestRules): 'none' | undefined {
  if (toolsWithoutReasoning && alwaysReasons) throw new Untranslatable('tools_need_responses');
  return toolsWithoutReasoning ? 'none' : undefined;
}
