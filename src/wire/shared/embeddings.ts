import type { LLMResponse } from '../../core/model.js';
import { type Reported, respond } from './answer.js';

const BYTES_PER_FLOAT = 4;

/** `embedding` is any one of the response's embeddings: a list of numbers, or floats in base64. */
export function embedded(embedding: unknown, reported: Reported): LLMResponse {
  const response = respond({ content: null, toolCalls: [] }, reported);
  const dimensionCount =
    typeof embedding === 'string'
      ? Math.floor(Buffer.byteLength(embedding, 'base64') / BYTES_PER_FLOAT)
      : Array.isArray(embedding) && embedding.length;
  if (dimensionCount) response.metadata.dimensionCount = dimensionCount;
  return response;
}
