import type { Framing, JsonObject, StreamFormat, WireFormat } from '../../format.js';
import { type Reported, usageOf } from '../../shared/answer.js';
import { asObject, asText } from '../../shared/json.js';
import { encodeError, modelOf } from '../openai-common/common.js';
import { billingOf, mediaStream } from './common.js';

const event = (fields: JsonObject) => `data: ${JSON.stringify(fields)}\n\n`;

/** Converts raw audio to the events that `stream_format: 'sse'` gives, so that the app can play it as it arrives. */
const AUDIO: Framing = {
  contentType: 'application/octet-stream',
  createDecoder: (exact) => (chunk) =>
    chunk
      ? event({ type: 'speech.audio.delta', audio: exact ? Buffer.from(chunk).toString('base64') : '' })
      : event({ type: 'speech.audio.done' }),
  encode: (text) =>
    new Uint8Array(
      Buffer.concat([...text.matchAll(/"audio":"([^"]*)"/g)].map(([, audio = '']) => Buffer.from(audio, 'base64'))),
    ),
};

/** A model is billed either by the input's characters, or by tokens that it reports only in a stream of events. */
function streamFor(input: string): StreamFormat {
  const report = ([last]: JsonObject[]): Reported => {
    const { input_tokens: inputTokens, output_tokens: outputTokens } = asObject(last?.usage);
    const usage = usageOf({ inputTokens, outputTokens, outputAudioTokens: outputTokens });
    return { usage, billing: billingOf(last?.usage, usage ? undefined : { input_characters: [...input].length }) };
  };
  return { ...mediaStream(/^speech\.audio\.done$/, report), framing: AUDIO };
}

export const openaiSpeech: WireFormat = {
  operation: 'speech',
  owner: 'openai',
  describe(request) {
    const model = modelOf(request);
    return model && asText(request.body.input) ? { config: { model, outputType: 'speech' }, stream: true } : undefined;
  },
  forRequest: ({ body }) => ({ ...openaiSpeech, stream: streamFor(String(body.input)) }),
  decodeResponse: () => undefined,
  encodeError,
};
