import type { Billing } from '../../../core/model.js';
import type { JsonObject, WireFormat } from '../../format.js';
import { type Reported, sum, unitsOf, usageOf } from '../../shared/answer.js';
import { asObject, isObject, unlessEmpty } from '../../shared/json.js';
import { decodeBilling, encodeError, modelOf } from '../openai-common/common.js';
import { asksForStream, mediaResponse, mediaStream, USAGE } from './common.js';

/** A stream has one response for each image. */
function reportedIn(replies: JsonObject[]): Reported {
  const usages = replies.map(({ usage }) => asObject(usage));
  const total = (count: (usage: JsonObject) => unknown) => sum(...usages.map(count));
  const units = unitsOf({
    input_image: total((usage) => asObject(usage.input_tokens_details).image_tokens),
    output_image: total((usage) => asObject(usage.output_tokens_details).image_tokens ?? usage.output_tokens),
  });
  const bills = usages.map((usage) => decodeBilling(usage, USAGE));
  return {
    model: replies[0]?.model,
    usage: usageOf({
      inputTokens: total((usage) => usage.input_tokens),
      outputTokens: total((usage) => usage.output_tokens),
    }),
    billing: unlessEmpty<Billing>({
      units,
      usd: sum(...bills.map((bill) => bill?.usd)),
      unknownCounts: bills.find((bill) => bill?.unknownCounts)?.unknownCounts,
      // Another model writes the SVG, and is billed separately.
      unlisted: replies.some(({ svg_usage }) => svg_usage) ? 'extra' : undefined,
    }),
  };
}

/** Generations, edits and variations. */
export const openaiImages: WireFormat = {
  operation: 'generate_image',
  owner: 'openai',
  takesForms: true,
  describe(request) {
    const { body, knownHost } = request;
    const model = modelOf(request);
    if (!(model || knownHost) || !(typeof body.prompt === 'string' || body.image)) return undefined;
    return { config: { model, outputType: 'image' }, stream: asksForStream(body) };
  },
  decodeResponse: (body) =>
    isObject(body) && (Array.isArray(body.data) || body.error) ? mediaResponse(body, reportedIn([body])) : undefined,
  stream: mediaStream(/^image_\w+\.completed$/, reportedIn),
  encodeError,
};
