import type { Dialect } from '../dialect.js';
import type { RecordedRequest } from '../script.js';
import { gatewayChat, gatewayEmbeddings, gatewayRerank } from './ai-gateway.js';
import { anthropic } from './anthropic.js';
import { converse, invoke, invokeOther } from './bedrock.js';
import { cohereChat, cohereEmbed, cohereRerank, tokenRerank } from './cohere.js';
import { gemini } from './gemini.js';
import { geminiInteractions } from './gemini-interactions.js';
import { geminiEmbeddings, vertexEmbeddings } from './google-embeddings.js';
import { ollamaChat, ollamaEmbed, ollamaGenerate } from './ollama.js';
import { openaiChat } from './openai-chat.js';
import { openaiEmbeddings } from './openai-embeddings.js';
import { openaiAudio, openaiAudioEvents, openaiImages, openaiTranscription } from './openai-media.js';
import { openaiResponses } from './openai-responses.js';

/** The first dialect whose path matches is used. */
const DIALECTS = [
  ...[openaiChat, openaiResponses, openaiEmbeddings, anthropic, gemini, geminiInteractions],
  ...[openaiImages, openaiAudioEvents, openaiAudio, openaiTranscription, geminiEmbeddings, vertexEmbeddings],
  ...[gatewayChat, gatewayEmbeddings, gatewayRerank],
  ...[converse, invoke, invokeOther],
  ...[ollamaChat, ollamaGenerate, ollamaEmbed],
  ...[cohereChat, cohereEmbed, cohereRerank, tokenRerank],
];

export function dialectOf(request: RecordedRequest): Dialect | undefined {
  const [path = ''] = request.path.split('?');
  return DIALECTS.find((dialect) => dialect.path.test(path) && dialect.accepts?.(request) !== false);
}
