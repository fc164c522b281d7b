import type { WireFormat } from '../../format.js';
import { asObject } from '../../shared/json.js';
import { ContentEncoder } from './encoder.js';
import { decodeMessages } from './messages.js';
import { ContentReader } from './reader.js';
import { decodeConfig, describe, encodeRequest } from './request.js';
import { decodeResponse, encodeError, encodeResponse, otherOutputIn } from './response.js';

/** `functionCall` is listed too, because only a call distinguishes the finish reason `tool_calls` from `stop`. */
const NOT_PLAIN =
  /"(?:finishReason|usageMetadata|functionCall|promptFeedback|groundingMetadata|continuationToken|error)"\s*:/;

export const gemini: WireFormat = {
  operation: 'generate_content',
  owner: 'gcp.gemini',
  describe,
  decodeResponse,
  stream: {
    isPlainOutput: (data) => data.includes('"parts"') && !NOT_PLAIN.test(data),
    createReader: () => new ContentReader(),
    otherOutputOf: ({ data }) =>
      otherOutputIn(asObject(data)).map((each) => (each.block.text ? { ...each, key: String(each.block.type) } : each)),
  },
  encodeError,
  chat: {
    separateInstructions: true,
    decodeMessages,
    decodeConfig,
    encodeRequest,
    encodeResponse,
    createStreamEncoder: (request) => new ContentEncoder(request),
  },
};
