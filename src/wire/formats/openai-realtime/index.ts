/* A Realtime response's events are nearly those of the Responses API, so they are renamed and read as those. */
import type { Billing } from '../../../core/model.js';
import type { Frame, JsonObject, ResponseSummary, StreamFormat, WireFormat } from '../../format.js';
import { unitsOf } from '../../shared/answer.js';
import { asCount, asObject, asText, defined } from '../../shared/json.js';
import { openaiResponses } from '../openai-responses/index.js';
import { ResponseReader } from '../openai-responses/reader.js';

export const openaiRealtime: WireFormat = {
  ...openaiResponses,
  describe: ({ body }) => ({
    config: defined({
      model: asText(body.model),
      maxTokens: asCount(body.max_output_tokens),
      temperature: asCount(body.temperature),
    }),
    stream: true,
    stateful: true,
  }),
  stream: {
    isPlainOutput: (openaiResponses.stream as StreamFormat).isPlainOutput,
    createReader: () => new RealtimeReader(),
  },
};

/** The audio transcript counts as the answer's text. The first two names are from the beta API. */
const TEXT = /^response\.(?:text|audio_transcript|output_audio_transcript)\./;

class RealtimeReader extends ResponseReader {
  #units: Billing['units'];

  override read(frame: Frame) {
    const event = asObject(frame.data);
    const type = asText(event.type) ?? '';
    if (type === 'response.done') return super.read({ data: this.#done(asObject(event.response)) });
    if (!TEXT.test(type)) return super.read(frame);
    const text = event.text ?? event.transcript;
    return super.read({ data: { ...event, type: type.replace(TEXT, 'response.output_text.'), text } });
  }

  override summary(): ResponseSummary {
    const summary = super.summary();
    if (this.#units) summary.metadata.billing = { ...(summary.metadata.billing as Billing), units: this.#units };
    return summary;
  }

  #done(response: JsonObject): JsonObject {
    const { input_token_details, output_token_details, ...counts } = asObject(response.usage);
    const { image_tokens, cached_tokens_details } = asObject(input_token_details);
    const cached = asObject(cached_tokens_details);
    this.#units = unitsOf({
      input_image: image_tokens,
      cache_audio_read: cached.audio_tokens,
      cache_image_read: cached.image_tokens,
    });
    const usage = { ...counts, input_tokens_details: input_token_details, output_tokens_details: output_token_details };
    const { reason, error } = asObject(response.status_details);
    return {
      type: response.status === 'failed' ? 'response.failed' : 'response.completed',
      response: { ...response, usage: response.usage ? usage : undefined, incomplete_details: { reason }, error },
    };
  }
}
