import type { JsonObject, WireFormat } from '../../format.js';
import { type Reported, unitsOf, usageOf } from '../../shared/answer.js';
import { asObject, asText, isObject } from '../../shared/json.js';
import { encodeError, modelOf } from '../openai-common/common.js';
import { asksForStream, billingOf, mediaResponse, mediaStream } from './common.js';

/** A model is billed either by tokens or by the audio's length. A verbose response has the length even without usage. */
function reportedIn([reply = {}]: JsonObject[]): Reported {
  const { seconds, prompt_audio_seconds, ...counts } = asObject(reply.usage);
  const { input_tokens, output_tokens, input_token_details } = counts;
  const inputAudioTokens = asObject(input_token_details).audio_tokens;
  const usage = usageOf({ inputTokens: input_tokens, outputTokens: output_tokens, inputAudioTokens });
  const units = usage ? undefined : unitsOf({ input_audio_seconds: seconds ?? prompt_audio_seconds ?? reply.duration });
  return { model: reply.model, usage, billing: billingOf(counts, units) };
}

/** Transcriptions and translations. */
export const openaiTranscription: WireFormat = {
  operation: 'transcription',
  owner: 'openai',
  takesForms: true,
  describe(request) {
    const { body } = request;
    const model = modelOf(request);
    return model && (body.file || body.url || body.file_url)
      ? { config: { model }, stream: asksForStream(body) }
      : undefined;
  },
  forRequest: ({ body }) =>
    /^(?:text|srt|vtt)$/.test(String(body.response_format))
      ? { ...openaiTranscription, decodeResponse: (content) => mediaResponse(asObject(content), {}, asText(content)) }
      : openaiTranscription,
  decodeResponse: (body) =>
    isObject(body) && (typeof body.text === 'string' || body.error)
      ? mediaResponse(body, reportedIn([body]), asText(body.text))
      : undefined,
  stream: mediaStream(/^transcript\.text\.done$/, reportedIn),
  encodeError,
};
