import type { WireFormat } from './format.js';
import { anthropicMessages } from './formats/anthropic-messages/index.js';
import { gemini } from './formats/gemini/index.js';
import { openaiChat } from './formats/openai-chat/index.js';
import { mistralInfill, openaiCompletions } from './formats/openai-completions/index.js';
import { openaiEmbeddings } from './formats/openai-embeddings/index.js';
import { openaiResponses } from './formats/openai-responses/index.js';

/** A format that few apps use is loaded by the first request on its route. */
type Loader = () => Promise<WireFormat>;

export type Route = readonly [path: RegExp, format: WireFormat | Loader];

const gateway = () => import('./formats/ai-gateway/index.js');
const cohere = () => import('./formats/cohere/index.js');
const tasks = () => import('./formats/openai-tasks/index.js');
const ollama = () => import('./formats/ollama/index.js');

/** Matched against the end of the path, because a gateway may add any prefix. The first match wins. */
const ROUTES: Route[] = [
  [/\/(?:chat|agents)\/completions\/?$/, openaiChat],
  [/\/responses\/?$/, openaiResponses],
  [/\/v1\/messages\/?$/, anthropicMessages],
  [/(?::|%3[Aa])(?:g|streamG)enerateContent$/, gemini],
  [/\/publishers\/anthropic\/models\/(?!count-tokens:)[^/]+:(?:r|streamR)awPredict$/, anthropicMessages],
  [/\/api\/embeddings$/, async () => ({ ...(await ollama()).ollamaLegacyEmbed, otherwise: openaiEmbeddings })],
  [/\/embeddings\/?$/, openaiEmbeddings],
  [/\/fim\/completions\/?$/, mistralInfill],
  [/\/completions\/?$/, openaiCompletions],
  [
    /\/images\/(?:generations|edits|variations)\/?$/,
    async () => (await import('./formats/openai-media/images.js')).openaiImages,
  ],
  [/\/audio\/speech\/?$/, async () => (await import('./formats/openai-media/speech.js')).openaiSpeech],
  [
    /\/audio\/trans(?:cription|lation)s\/?$/,
    async () => (await import('./formats/openai-media/transcription.js')).openaiTranscription,
  ],
  [/\/responses\/compact\/?$/, async () => (await tasks()).openaiCompaction],
  [/\/decisions\/?$/, async () => (await tasks()).openaiDecisions],
  [
    /(?::|%3[Aa])(?:embedContent|batchEmbedContents|predict)$/,
    async () => (await import('./formats/google-embeddings/index.js')).googleEmbeddings,
  ],
  [/\/interactions\/?$/, async () => (await import('./formats/gemini-interactions/index.js')).geminiInteractions],
  [/\/language-model$/, async () => (await gateway()).gatewayChat],
  [/\/embedding-model$/, async () => (await gateway()).gatewayEmbeddings],
  [/\/reranking-model$/, async () => (await gateway()).gatewayRerank],
  [/\/model\/.+\/converse(?:-stream)?$/, async () => (await import('./formats/bedrock/converse.js')).converse],
  [/\/model\/.+\/invoke(?:-with-response-stream)?$/, async () => (await import('./formats/bedrock/invoke.js')).invoke],
  [/\/api\/chat$/, async () => (await ollama()).ollamaChat],
  [/\/api\/generate$/, async () => (await ollama()).ollamaGenerate],
  [/\/api\/embed$/, async () => (await ollama()).ollamaEmbed],
  [/\/v2\/chat$/, async () => (await cohere()).cohereChat],
  [/\/v[12]\/embed$/, async () => (await cohere()).cohereEmbed],
  [/\/rerank$/, async () => (await import('./formats/rerank/index.js')).rerank],
];

/** Words that appear in routes that run a model, including routes that we do not read. */
const INFERENCE =
  /complet|responses|messages|generat|predict|embed|rerank|chat|convers|invo[ck]|-model|interactions|decisions|speech|transcri|translat|moderat|classif|\/(?:ocr|edits|variations|videos|ai\/run)\b/i;

/**
 * A fast check that avoids parsing the URL of most other requests. Returns false only if no built-in route can match.
 */
export function mayBeModelCall(url: string): boolean {
  return INFERENCE.test(url);
}

const loaded = new Map<Loader, WireFormat>();

/**
 * The format that the path suggests, or a promise of it if it is not loaded yet. Its `describe` makes the final
 * decision.
 */
export function formatOf({ pathname }: URL, own: readonly Route[] = []): WireFormat | Promise<WireFormat> | undefined {
  const found = [...own, ...ROUTES].find(([path]) => pathname.search(path) >= 0)?.[1];
  if (typeof found !== 'function') return found;
  return loaded.get(found) ?? found().then((format) => loaded.set(found, format).get(found) as WireFormat);
}
