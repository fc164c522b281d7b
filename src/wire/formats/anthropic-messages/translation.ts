import type { Part } from '../../../core/model.js';
import { asObject, asText, isObject } from '../../shared/json.js';
import { partsOf } from '../../shared/leftovers.js';
import { Untranslatable } from '../../translate/plain.js';
import {
  isCommonImageOrPdf,
  PLAIN_TOOL_NAME,
  type TranslationRules,
  textPart,
  withoutStrict,
} from '../../translate/rules.js';
import { portable } from '../../translate/schemas.js';
import { anthropicMessages } from './index.js';
import { forAnthropicOutput } from './output-schema.js';

export const anthropicTranslation: TranslationRules = {
  wireFormat: anthropicMessages,
  source: {
    groups: ['output_config'],
    essential: ['mcp_servers', 'container'],
    handled: [
      'tool_choice',
      'output_config',
      'output_format',
      'format',
      'stream',
      'metadata',
      'cache_control',
      'service_tier',
      'diagnostics',
      'anthropic_version',
      'thread',
    ],
    intent({ tool_choice, output_config, output_format }) {
      const { type, name, disable_parallel_tool_use } = asObject(tool_choice);
      const { schema } = asObject(asObject(output_config).format ?? output_format);
      const choices = { any: 'required', none: 'none', tool: { name: String(name) } } as const;
      return {
        toolChoice: choices[type as keyof typeof choices],
        oneCallAtATime: disable_parallel_tool_use === true,
        ...(isObject(schema) && { json: { schema } }),
      };
    },
    check({ thread, inference_geo }) {
      if (isRegion(inference_geo)) throw new Untranslatable('inference_geo');
      if (asObject(thread).type === 'continue') throw new Untranslatable('thread');
    },
    parts: (part) => [...captionOf(part), ...contentOf(part)],
  },
  target: {
    path: () => '/v1/messages',
    headers: (apiKey) => ({ 'x-api-key': apiKey, 'anthropic-version': '2023-06-01' }),
    lacks: ['seed', 'frequencyPenalty', 'presencePenalty'],
    maxStopSequences: Infinity,
    toolName: PLAIN_TOOL_NAME,
    tool(tool, plain) {
      const { type, oneOf, anyOf, allOf } = tool.parameters;
      if (type !== 'object' || oneOf || anyOf || allOf) throw new Untranslatable('tool_schema');
      const { strict, ...rest } = tool;
      return strict && plain.from === 'anthropic' ? { ...rest, providerData: { strict } } : withoutStrict(tool, plain);
    },
    fields({ plain: { toolChoice = 'auto', oneCallAtATime, json }, rules, config }) {
      if (json?.schema && rules.noJsonSchema) throw new Untranslatable('json_schema');
      config.maxTokens ??= Math.min(rules.maxOutputTokens ?? Infinity, 16_384);
      config.temperature &&= Math.min(config.temperature, 1);
      const choice =
        typeof toolChoice === 'object'
          ? { type: 'tool', ...toolChoice }
          : { type: toolChoice.replace('required', 'any') };
      const isSerial = oneCallAtATime && toolChoice !== 'none';
      return {
        tool_choice: isSerial
          ? { ...choice, disable_parallel_tool_use: true }
          : toolChoice === 'auto'
            ? undefined
            : choice,
        output_config: json?.schema && {
          format: { type: 'json_schema', schema: forAnthropicOutput(portable(json.schema)) },
        },
      };
    },
    // Anthropic has no JSON mode, so we ask for JSON in the prompt.
    jsonInstruction(content, { dropped }) {
      dropped.add('json_mode');
      return { role: 'system', content };
    },
    // Anthropic continues a final assistant turn, whereas OpenAI starts a new answer after it.
    takesPrefill: ({ from }, { prefills = false }) => from === 'anthropic' && prefills,
    takesMedia: isCommonImageOrPdf,
    takesMediaInResults: true,
    keepsTextParts: true,
  },
  sameProvider: {
    modelSpecificFields: ['thinking', 'output_config.effort'],
    continuesLastTurn: true,
    finishConfig(config, rules, { thinking, inference_geo }, dropped) {
      const providerData = { ...config.providerData };
      if (rules.noInferenceGeo && inference_geo !== undefined) {
        if (isRegion(inference_geo)) throw new Untranslatable('inference_geo');
        providerData.inference_geo = undefined;
        dropped.add('inference_geo');
      }
      // Keep `block_binding`. Without it, a request with edited history fails instead of dropping the stale thinking
      // blocks.
      const { block_binding, type, ...others } = asObject(thinking);
      if (block_binding && rules.adaptiveThinking) {
        providerData.thinking = { type: 'adaptive', block_binding };
        if (type === 'adaptive' && Object.keys(others).length === 0) dropped.delete('thinking');
      }
      return { ...config, providerData };
    },
  },
};

/** The app has asked that its data stay in one region, so it must not go to a target that cannot promise that. */
const isRegion = (inferenceGeo: unknown) => (inferenceGeo ?? 'global') !== 'global';

/** The model reads a document's title and context too. */
function captionOf({ providerData: { title, context } = {} }: Part): Part[] {
  const caption = [title, context].filter((text) => typeof text === 'string').join('\n');
  return caption ? [textPart(caption)] : [];
}

function contentOf(part: Part): Part[] {
  const { type, is_error, source } = part.providerData ?? {};
  if (part.type === 'tool_result' && is_error) {
    return [{ ...part, content: [textPart('The tool failed: '), ...partsOf(part.content)] }];
  }
  if (part.type !== 'other') return [part];
  if (type === 'redacted_thinking') return [];
  const text = asObject(source).type === 'text' && asText(asObject(source).data);
  return [text ? textPart(text) : part];
}
