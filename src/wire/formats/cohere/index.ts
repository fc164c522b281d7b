/** Version 2 of Cohere's API. Its messages and tools have OpenAI's shapes, but its responses have their own. */
import type { LLMConfig } from '../../../core/model.js';
import type { JsonObject, WireFormat } from '../../format.js';
import { BlockEncoder } from '../../shared/block-encoder.js';
import { embedded } from '../../shared/embeddings.js';
import { asObject, asObjects, asText, firstOf, isObject } from '../../shared/json.js';
import { decodeFlatConfig, encodeFlatConfig, type FlatConfig, readSettings } from '../../shared/settings.js';
import { decodeMessage, encodeMessage } from '../openai-chat/messages.js';
import { decodeTool, encodeTool } from '../openai-chat/request.js';
import { outputTypeOf } from '../openai-common/common.js';
import { decodeResponse, decodeUsage, encodeResponse } from './response.js';
import { DIALECT, EventReader } from './stream.js';

const COHERE = { owner: 'cohere', encodeError: (message: string) => ({ message }) };

const LAYOUT: FlatConfig = {
  names: [
    ['model', 'model'],
    ['maxTokens', 'max_tokens'],
    ['temperature', 'temperature'],
    ['topP', 'p'],
    ['topK', 'k'],
    ['seed', 'seed'],
    ['stopSequences', 'stop_sequences'],
    ['frequencyPenalty', 'frequency_penalty'],
    ['presencePenalty', 'presence_penalty'],
  ],
  messageFields: ['messages'],
  requiredFields: ['model'],
  decodeTool,
  encodeTool,
};

function readConfig(body: JsonObject): LLMConfig {
  const outputType = outputTypeOf(body.response_format);
  return { ...readSettings(body, LAYOUT.names), ...(outputType && { outputType }) };
}

export const cohereChat: WireFormat = {
  ...COHERE,
  operation: 'chat',
  describe({ body, knownHost, header }) {
    const model = asText(body.model);
    // Another service may have a `/v2/chat` too.
    const isCohere = knownHost || /cohere/i.test(`${header('x-fern-sdk-name')} ${header('user-agent')}`);
    if (!model || !Array.isArray(body.messages) || !(isCohere || /^(?:command|c4ai)-/.test(model))) return undefined;
    return { config: readConfig(body), stream: body.stream === true };
  },
  decodeResponse,
  stream: {
    isPlainOutput: (data) => data.includes('"type":"content-delta"'),
    createReader: () => new EventReader(),
  },
  chat: {
    separateInstructions: false,
    decodeMessages: (body) => asObjects(body.messages).map(decodeMessage),
    decodeConfig: ({ body }) => decodeFlatConfig(body, readConfig(body), LAYOUT),
    encodeRequest({ url, body: original }, { messages, config }) {
      const body = config ? encodeFlatConfig(original, config, LAYOUT) : original;
      return { url, body: messages ? { ...body, messages: messages.flatMap(encodeMessage) } : body };
    },
    encodeResponse,
    createStreamEncoder: () => new BlockEncoder(DIALECT),
  },
};

export const cohereEmbed: WireFormat = {
  ...COHERE,
  operation: 'embeddings',
  describe({ body }) {
    const { model, texts, images, inputs, embedding_types: types } = body;
    if (typeof model !== 'string' || !Array.isArray(texts ?? images ?? inputs)) return undefined;
    return { config: { model }, stream: false, ...(Array.isArray(types) && { encodingFormats: types.map(String) }) };
  },
  decodeResponse(body) {
    if (!isObject(body) || !body.embeddings) return undefined;
    const { float, int8, uint8, base64 } = asObject(body.embeddings);
    const first = firstOf(float ?? int8 ?? uint8 ?? base64 ?? body.embeddings);
    // Images have a separate rate, which the price list lacks.
    const { images, image_tokens } = asObject(asObject(body.meta).billed_units);
    const billing = images || image_tokens ? ({ unlisted: 'extra' } as const) : undefined;
    return { response: embedded(first, { id: body.id, usage: decodeUsage(body.meta), billing }) };
  },
};
