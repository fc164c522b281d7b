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
import { openaiResponses } from './index.js';

export const openaiResponsesTranslation: TranslationRules = {
  wireFormat: openaiResponses,
  source: {
    groups: ['text'],
    essential: ['previous_response_id', 'conversation', 'prompt', 'background', 'top_logprobs'],
    handled: [...HANDLED_FIELDS, 'text', 'format', 'include', 'truncation'],
    intent: (fields) => openaiIntent(fields, asObject(asObject(fields.text).format)),
    parts(part) {
      // A reference to an item that OpenAI has stored may leave out its type.
      const { type, id } = part.providerData ?? {};
      if (part.type === 'other' && type === undefined && id) throw new Untranslatable('item_reference');
      return refusalAsText(part);
    },
  },
  target: {
    path: () => '/responses',
    headers: bearer,
    lacks: ['topK', 'seed', 'frequencyPenalty', 'presencePenalty'],
    maxStopSequences: 0,
    toolName: PLAIN_TOOL_NAME,
    // If omitted, `strict` defaults to true, and the model then fills in every optional argument.
    tool: (tool, plain) => ({
      ...(isFromOpenAI(plain) ? tool : withoutStrict(tool, plain)),
      providerData: { strict: tool.strict && isFromOpenAI(plain) },
    }),
    fields({ plain, config }) {
      const { toolChoice, json } = plain;
      const schema = schemaForOpenAI(plain);
      config.maxTokens &&= Math.max(config.maxTokens, 16);
      return {
        store: false,
        tool_choice: typeof toolChoice === 'object' ? { type: 'function', ...toolChoice } : toolChoice,
        parallel_tool_calls: plain.oneCallAtATime ? false : undefined,
        text: json && { format: schema ? { type: 'json_schema', ...schema } : { type: 'json_object' } },
      };
    },
    // OpenAI rejects JSON mode unless the input asks for JSON. A plain system message would go to `instructions`
    // instead.
    jsonInstruction: (content) => ({ role: 'system', content, providerData: { role: 'developer' } }),
    takesPrefill: isFromOpenAI,
    takesMedia: isCommonImageOrPdf,
    takesMediaInResults: true,
  },
  sameProvider: { modelSpecificFields: ['reasoning', 'text.verbosity'] },
};
