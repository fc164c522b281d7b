/* The Gemini API has `:embedContent` and `:batchEmbedContents`. Vertex has the first of those, and `:predict`. */
import type { WireFormat } from '../../format.js';
import { sum, usageOf } from '../../shared/answer.js';
import { embedded } from '../../shared/embeddings.js';
import { asObject, asObjects, isObject } from '../../shared/json.js';
import { modelInUrl } from '../../shared/model-url.js';
import { encodeError } from '../gemini/response.js';
import { decodeBilling, decodeUsage, serviceTierOf } from '../gemini/usage.js';

export const googleEmbeddings: WireFormat = {
  operation: 'embeddings',
  owner: 'gcp.gemini',
  describe({ url, body, knownHost }) {
    const model = modelInUrl(url);
    // Vertex's image and video models (which take a `prompt`) and any TensorFlow server also have a `:predict` route.
    const isVertex = knownHost || url.pathname.includes('/publishers/google/');
    const isEmbedding =
      body.content || Array.isArray(body.requests) || (isVertex && asObjects(body.instances)[0]?.content);
    return model && isEmbedding ? { config: { model }, stream: false } : undefined;
  },
  decodeResponse(body) {
    if (!isObject(body)) return undefined;
    const predicted = asObjects(body.predictions).map(({ embeddings }) => asObject(embeddings));
    const [first] = [...predicted, ...asObjects(body.embeddings), ...asObjects([body.embedding])];
    if (!first) return undefined;
    const inputTokens = sum(...predicted.map(({ statistics }) => asObject(statistics).token_count));
    // The Gemini API's embeddings spell this field differently from all its other responses.
    const { promptTokenDetails, ...counts } = asObject(body.usageMetadata);
    const usageMetadata = { promptTokensDetails: promptTokenDetails, ...counts };
    const reported = {
      usage: usageOf({ inputTokens }) ?? decodeUsage(usageMetadata),
      billing: decodeBilling(usageMetadata, undefined, undefined),
      serviceTier: serviceTierOf(usageMetadata),
    };
    return { response: embedded(first.values, reported) };
  },
  encodeError,
};
