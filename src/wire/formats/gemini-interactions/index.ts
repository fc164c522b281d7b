/*
 * Gemini's Interactions API, for requests that name a model. Requests that name an agent are hosted sessions, and are
 * not read.
 */
import type { WireFormat } from '../../format.js';
import { BlockEncoder } from '../../shared/block-encoder.js';
import { dialectFor } from './encoder.js';
import { decodeMessages } from './messages.js';
import { InteractionReader, otherOutputOf } from './reader.js';
import { decodeConfig, describe, encodeRequest } from './request.js';
import { decodeResponse, encodeResponse } from './response.js';

const DELTA = /"event_type"\s*:\s*"step\.delta"/;

export const geminiInteractions: WireFormat = {
  operation: 'generate_content',
  owner: 'gcp.gemini',
  describe,
  decodeResponse,
  stream: {
    isPlainOutput: (data) => DELTA.test(data) && !data.includes('"total_usage"'),
    createReader: () => new InteractionReader(),
    otherOutputOf,
  },
  encodeError: (message, _status, code) => ({ error: { code, message } }),
  chat: {
    separateInstructions: true,
    decodeMessages,
    decodeConfig,
    encodeRequest,
    encodeResponse,
    createStreamEncoder: (request) => new BlockEncoder(dialectFor(request)),
  },
};
