/*
 * The base URLs of the model calls that this process has made. Other routes under them belong to a model provider too.
 */
import { LRUCache } from 'lru-cache';
import { shared } from '../../core/util/shared.js';
import { mayBeModelCall } from '../../wire/routes.js';
import { basePathOf, isGenericBasePath } from '../../wire/unread-routes.js';

const MAX_ORIGINS = 1000;
const MAX_PATHS_PER_ORIGIN = 1000;

const basePaths = shared('model-hosts', () => {
  // Not the library's `max`, which allocates room for all entries at once.
  return new LRUCache<string, Set<string>>({ maxSize: MAX_ORIGINS, sizeCalculation: () => 1 });
});

/** Calls to one URL share its object, so each is looked at once. */
const noted = new WeakSet<URL>();

export function noteModelCall(url: URL): void {
  if (noted.has(url)) return;
  noted.add(url);
  const paths = basePaths.get(url.origin) ?? new Set();
  if (paths.size < MAX_PATHS_PER_ORIGIN) basePaths.set(url.origin, paths.add(basePathOf(url)));
}

export function hasServedModel(origin: string): boolean {
  return basePaths.has(origin);
}

/** Under `/` or `/api/` the server may be the app's own, so there the request must also look like a model request. */
export function isUnderModelBaseUrl({ origin, pathname }: URL, headers: () => Headers): boolean {
  const bases = [...(basePaths.get(origin) ?? [])].filter((base) => pathname.startsWith(base));
  if (bases.some((base) => !isGenericBasePath(base))) return true;
  return bases.length > 0 && (mayBeModelCall(pathname) || isFromModelSdk(headers()));
}

export function isFromModelSdk(headers: Headers): boolean {
  const client = `${headers.get('user-agent')} ${headers.get('x-goog-api-client')}`;
  return /\b(?:\w*OpenAI|Anthropic\w*|Groq|ai-sdk|google-genai-sdk|ollama-js)\/|mistral-client|cohere-ai/.test(client);
}
