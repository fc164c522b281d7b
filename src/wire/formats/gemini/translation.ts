import type { Message, Part } from '../../../core/model.js';
import type { RequestRules } from '../../../core/models/model-facts.js';
import type { JsonObject } from '../../format.js';
import { asObject, asText, defined, isObject, unlessEmpty } from '../../shared/json.js';
import { formOf, partsOf } from '../../shared/leftovers.js';
import { Untranslatable } from '../../translate/plain.js';
import { type TranslationRules, withoutStrict } from '../../translate/rules.js';
import { mapSchemas, portable } from '../../translate/schemas.js';
import { gemini } from './index.js';
import { MADE_UP_ID } from './parts.js';

export const geminiTranslation: TranslationRules = {
  wireFormat: gemini,
  callIdAt: (position) => `${MADE_UP_ID}${position}`,
  source: {
    groups: ['generationConfig'],
    essential: ['cachedContent', 'continuationToken', 'responseLogprobs', 'speechConfig', 'imageConfig'],
    handled: [
      'toolConfig',
      'generationConfig',
      'responseMimeType',
      'responseSchema',
      'responseJsonSchema',
      'responseModalities',
      'labels',
    ],
    intent({ toolConfig, responseMimeType, responseSchema, responseJsonSchema }) {
      const { mode, allowedFunctionNames: names } = asObject(asObject(toolConfig).functionCallingConfig);
      const allowedTools = Array.isArray(names) && names.length > 0 ? names.map(String) : undefined;
      const forced = allowedTools?.length === 1 ? { name: allowedTools[0] as string } : 'required';
      const schema = isObject(responseSchema) ? fromOpenApi(responseSchema) : responseJsonSchema;
      return {
        toolChoice: mode === 'ANY' ? forced : mode === 'NONE' ? 'none' : undefined,
        allowedTools,
        ...(responseMimeType === 'application/json' && { json: { schema: isObject(schema) ? schema : undefined } }),
      };
    },
    check({ responseMimeType }) {
      if (!/^(?:text\/plain|application\/json)$/.test(asText(responseMimeType) ?? 'text/plain')) {
        throw new Untranslatable('responseMimeType');
      }
    },
    parts: readPart,
    toolSchema: (tool) =>
      formOf(tool) === 'openapi' ? fromOpenApi(asObject(tool.parameters)) : asObject(tool.parameters),
    // Google's SDK stores one message per stream chunk, and our made-up call ids restart in each.
    splitsAnswers: true,
    pairingKey: ({ id, name = '' }) => (id.startsWith(MADE_UP_ID) ? name : id),
  },
  target: {
    streamsByPath: true,
    path: (model, stream) =>
      `/v1beta/models/${encodeURIComponent(model.replace(/^models\//, ''))}:${stream ? 'streamGenerateContent?alt=sse' : 'generateContent'}`,
    headers: (apiKey) => ({ 'x-goog-api-key': apiKey }),
    lacks: ['frequencyPenalty', 'presencePenalty'],
    maxStopSequences: 5,
    toolName: /^[a-z_][\w.:-]{0,127}$/i,
    tool: withoutStrict,
    fields({ plain: { toolChoice, oneCallAtATime, json, tools, dropped }, rules }) {
      if (json && tools.length > 0 && rules.noJsonWithTools) throw new Untranslatable('json_with_tools');
      if (oneCallAtATime) dropped.add('parallel_tool_calls');
      const allowedFunctionNames = typeof toolChoice === 'object' ? [toolChoice.name] : undefined;
      const functionCallingConfig = defined({ mode: toolChoice === 'none' ? 'NONE' : 'ANY', allowedFunctionNames });
      return {
        toolConfig: toolChoice && { functionCallingConfig },
        generationConfig: unlessEmpty({
          responseMimeType: json && 'application/json',
          responseJsonSchema: json?.schema && portable(json.schema),
        }),
      };
    },
    takesPrefill: () => false,
    takesMedia: () => true,
    takesMediaInResults: false,
    // Gemini would read a `$ref` in a result as a file pointer, and parsing would round a long number.
    resultText: (text) => (/"\$ref"|\d{16}/.test(text) ? JSON.stringify({ output: text }) : text),
    finishTurns,
  },
  sameProvider: { modelSpecificFields: ['generationConfig.thinkingConfig'] },
};

function readPart(part: Part): Part[] {
  const { providerData = {} } = part;
  // Gemini nests a result's media inside the result.
  if (part.type === 'tool_result' && asObject(providerData.functionResponse).parts)
    throw new Untranslatable('result_media');
  const isOnlySignature = part.type === 'other' && Object.keys(providerData)[0] === 'thoughtSignature';
  return isOnlySignature ? [] : [part];
}

/** Gemini's schema dialect has upper-case types, `nullable`, and counts as strings. */
function fromOpenApi(schema: JsonObject): JsonObject {
  return mapSchemas(schema, ({ nullable, propertyOrdering, example, ...rest }) => {
    if (typeof rest.type === 'string') rest.type = rest.type.toLowerCase();
    if (rest.format === 'enum') delete rest.format;
    for (const keyword of Object.keys(rest))
      if (/^(?:min|max)[A-Z]/.test(keyword)) rest[keyword] = Number(rest[keyword]);
    return nullable ? { anyOf: [rest, { type: 'null' }] } : rest;
  });
}

/** Gemini's history must start with a user turn. From Gemini 3 on, each turn's first call must be signed. */
function finishTurns(turns: Message[], { signsCalls }: RequestRules): Message[] {
  for (const { content } of signsCalls ? turns : []) {
    const call = partsOf(content).find(({ type }) => type === 'tool_call');
    if (call) call.providerData = { thoughtSignature: 'skip_thought_signature_validator' };
  }
  return turns[0]?.role === 'assistant' ? [{ role: 'user', content: 'Begin.' }, ...turns] : turns;
}
