import type { Dialect } from '../dialect.js';
import { embed } from '../vectors.js';
import { gemini } from './gemini.js';

const vectorOf = (input: unknown) => ({ values: [...embed(JSON.stringify(input))] });

/** The Gemini API's embeddings, as opposed to Vertex's. */
export const geminiEmbeddings: Dialect = {
  path: /:(?:embedContent|batchEmbedContents)$/,
  body: ({ usage }, { body: { content, requests } }) => ({
    ...(Array.isArray(requests) ? { embeddings: requests.map(vectorOf) } : { embedding: vectorOf(content) }),
    usageMetadata: usage && { promptTokenCount: usage.inputTokens },
  }),
  errorBody: gemini.errorBody,
};

/** Vertex counts each input separately. All of the script's tokens go to the first. */
export const vertexEmbeddings: Dialect = {
  path: /\/models\/[^/]*embedding[^/]*:predict$/,
  body: ({ usage }, { body }) => ({
    predictions: [body.instances ?? []].flat().map((instance, index) => {
      const statistics = usage && { token_count: index === 0 ? usage.inputTokens : 0, truncated: false };
      return { embeddings: { ...vectorOf(instance), statistics } };
    }),
  }),
  errorBody: gemini.errorBody,
};
