/**
 * The AI SDK's protocol for Vercel's AI Gateway: the SDK's own call options and results, with the model in a header.
 */

import type { WireFormat, WireRequest } from '../../format.js';
import { respond, usageOf } from '../../shared/answer.js';
import { BlockEncoder } from '../../shared/block-encoder.js';
import { embedded } from '../../shared/embeddings.js';
import { asObject, firstOf, isObject } from '../../shared/json.js';
import { decodeMessages } from './messages.js';
import { decodeConfig, describe, encodeRequest, splitSecrets } from './request.js';
import { billingOf, decodeResponse, encodeError, encodeResponse } from './response.js';
import { dialectFor, otherOutputOf, PartReader } from './stream.js';

const GATEWAY = { owner: 'vercel', splitSecrets, encodeError };

export const gatewayChat: WireFormat = {
  ...GATEWAY,
  operation: 'chat',
  describe,
  decodeResponse,
  stream: {
    isPlainOutput: (data) => data.startsWith('{"type":"text-delta"'),
    createReader: () => new PartReader(),
    otherOutputOf,
  },
  chat: {
    separateInstructions: false,
    decodeMessages,
    decodeConfig,
    encodeRequest,
    encodeResponse,
    createStreamEncoder: (request) => new BlockEncoder(dialectFor(request)),
  },
};

function describeModel({ header }: WireRequest) {
  const model = header('ai-model-id');
  return model ? { config: { model }, stream: false } : undefined;
}

const reportIn = (body: unknown) => {
  const { usage, providerMetadata } = asObject(body);
  return { usage: usageOf({ inputTokens: asObject(usage).tokens }), billing: billingOf(providerMetadata) };
};

export const gatewayEmbeddings: WireFormat = {
  ...GATEWAY,
  operation: 'embeddings',
  describe: describeModel,
  decodeResponse: (body) =>
    isObject(body) && body.embeddings ? { response: embedded(firstOf(body.embeddings), reportIn(body)) } : undefined,
};

export const gatewayRerank: WireFormat = {
  ...GATEWAY,
  operation: 'rerank',
  describe: describeModel,
  decodeResponse: (body) =>
    asObject(body).ranking ? { response: respond({ content: null, toolCalls: [] }, reportIn(body)) } : undefined,
};
