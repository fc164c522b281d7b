import type { WireFormat } from '../../format.js';
import { asObject, asObjects } from '../../shared/json.js';
import { encodeError, hasOnlyOutput, usageOption } from '../openai-common/common.js';
import { ChatEncoder } from './encoder.js';
import { decodeMessage } from './messages.js';
import { otherOutputIn } from './other-output.js';
import { ChatReader } from './reader.js';
import { decodeConfig, describe, encodeRequest } from './request.js';
import { decodeResponse, encodeResponse } from './response.js';

export const openaiChat: WireFormat = {
  operation: 'chat',
  owner: 'openai',
  describe,
  decodeResponse,
  stream: {
    isPlainOutput: (data) => data.includes('delta"') && hasOnlyOutput(data),
    createReader: () => new ChatReader(),
    otherOutputOf: ({ data }) => otherOutputIn(asObject(data)),
    usageOption,
  },
  encodeError,
  chat: {
    separateInstructions: false,
    decodeMessages: (body) => asObjects(body.messages).map(decodeMessage),
    decodeConfig,
    encodeRequest,
    encodeResponse,
    createStreamEncoder: (request) => new ChatEncoder(request),
  },
};
