/** Bedrock's invoke carries each model's native JSON. Anthropic's can be edited, and all others are read-only. */

import type { ChatCodec, Frame, StreamEncoder, StreamFormat, WireFormat, WireRequest } from '../../format.js';
import { omit } from '../../shared/json.js';
import { anthropicMessages } from '../anthropic-messages/index.js';
import { ChunkReader, isChunk, unwrap, wrap } from './chunks.js';
import { BEDROCK, modelIn, streams, urlWithModel, withInvokeFacts, withModelInBilling } from './common.js';
import { eventStream } from './event-stream.js';
import { otherModels } from './invoke-other.js';

const chat = anthropicMessages.chat as ChatCodec;
const stream = anthropicMessages.stream as StreamFormat;

/** The request as Anthropic's own API would get it. */
function withModel({ url, body, header }: WireRequest): WireRequest {
  return { url, body: { ...body, model: modelIn(url) }, knownHost: true, header };
}

function createStreamEncoder(request: WireRequest): StreamEncoder {
  const encoder = chat.createStreamEncoder(withModel(request));
  // Anthropic's SDK also accepts plain server-sent events from a proxy.
  let isWrapped = true;
  const out = (frames: Frame[]) => (isWrapped ? frames.map(wrap) : frames);
  return {
    carry(frame, events) {
      if (frame.event === 'message_start') isWrapped = false;
      return isWrapped && !isChunk(frame) ? [frame] : out(encoder.carry(unwrap(frame), events));
    },
    add: (event) => out(encoder.add(event)),
    end: (response) => out(encoder.end(response)),
  };
}

export const invoke: WireFormat = {
  ...BEDROCK,
  operation: 'chat',
  otherwise: otherModels,
  describe(request) {
    const facts = request.body.anthropic_version ? anthropicMessages.describe(withModel(request)) : undefined;
    return facts && { ...facts, stream: streams(request.url) };
  },
  decodeResponse(body, header) {
    const decoded = anthropicMessages.decodeResponse(body);
    if (!decoded) return undefined;
    return { ...decoded, response: withInvokeFacts(withModelInBilling(decoded.response), body, header) };
  },
  stream: {
    framing: eventStream,
    isPlainOutput: () => false,
    createReader: () => new ChunkReader(stream.createReader()),
    otherOutputOf: (frame) => stream.otherOutputOf?.(unwrap(frame)) ?? [],
  },
  chat: {
    ...chat,
    decodeConfig: (request) => chat.decodeConfig(withModel(request)),
    encodeRequest(request, changes) {
      const { body } = chat.encodeRequest(withModel(request), changes);
      const { anthropic_version } = request.body;
      return {
        url: urlWithModel(request.url, changes.config?.model),
        body: { anthropic_version, ...omit(body, 'model') },
      };
    },
    encodeResponse: (response, request, original) => chat.encodeResponse(response, withModel(request), original),
    createStreamEncoder,
  },
};
