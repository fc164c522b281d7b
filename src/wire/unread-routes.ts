/* Which requests to a model host may be billed. We list the free routes, so that a new route counts as billed. */

const FREE = new RegExp(
  [
    // Files and other things that are only stored.
    '/(?:files|uploads?|blobs|assistants|skills)(?:[/:]|$)',
    '/vector_stores(?!.*/search$)',
    '/threads(?:/[^/]+)?(?:/messages.*)?(?<!/runs)$',
    '/chat/completions/[^/]+$',
    // Token counts.
    'count.?tokens|computeTokens|/input_tokens$|/(?:de)?tokenize',
    // Listings, polling, cancelling and deleting.
    '[/:](?:list|cancel|delete|archive|hangup|reject|fetchPredictOperation)$',
    // Authentication.
    '/(?:o?auth2?|login|token|auth_tokens|client_secrets|(?:realtime|chatkit)/(?:transcription_)?sessions)(?:/|$)',
    // Administration.
    '^/v1/(?:organizations?|compliance|tunnels|user_profiles|projects/[^/]+/(?:roles|groups|users))(?:/|$)',
    '^/v1[a-z]*/(?:vaults|credentials|webhooks|webhook_endpoints|(?:agents/)?(?:memory|history)_stores)(?:/|$)',
    // Telemetry. The first pattern is OTLP.
    '/v1/(?:traces|metrics|logs)(?:/|$)|/opentelemetry\\.proto\\.|/event_logging/',
    // Ollama's management of its models, and MCP.
    '/api/(?:show|pull|push|create|copy)$|/mcp(?:/|$)',
  ].join('|'),
  'i',
);

/** OpenAI's conversations are lists of items, and its moderation is free. Mistral runs a model for both. */
const FREE_EXCEPT_AT_MISTRAL = /\/(?:conversations|moderations)(?:\/|$)/;

/** These hosts serve a whole platform, of which models are one part. */
const MODEL_ROUTES: Record<string, RegExp | undefined> = {
  cloudflare: /\/ai\//,
  databricks: /\/(?:serving-endpoints|ai-gateway)\//,
};

export function mayBeBilled({ pathname }: URL, provider: string | undefined): boolean {
  const path = pathname.replace(/\/+$/, '').replace(/%3A/gi, ':');
  if (FREE.test(path) || (provider !== 'mistral_ai' && FREE_EXCEPT_AT_MISTRAL.test(path))) return false;
  return MODEL_ROUTES[provider ?? '']?.test(path) ?? true;
}

const VERSION = String.raw`v\d+(?:(?:alpha|beta)\d*)?`;
const UP_TO_VERSION = new RegExp(`^.*/${VERSION}/`);
const ROUTE = /\/(?:(?:deployments|model)\/.*|(?:chat|agents|fim)\/completions|[^/]+)\/?$/;

/** The path of an SDK's base URL, derived from a model call's path: `/v1/` for `/v1/chat/completions`. */
export function basePathOf({ pathname }: URL): string {
  return UP_TO_VERSION.exec(pathname)?.[0] ?? pathname.replace(ROUTE, '/');
}

/** A web app has all its own routes under one of these, so they do not identify model routes. */
export const isGenericBasePath = (basePath: string): boolean => basePath === '/' || basePath === '/api/';

/**
 * An id is a segment with a digit (except a version), a prefixed id such as `file-abc`, or the segment after a
 * collection name.
 */
const ID = new RegExp(
  String.raw`(?<=/)(?!${VERSION}(?:/|$))(?:[^/:]*\d[^/:]*|[a-z]+[_-][a-z]*[A-Z][^/:]*)|` +
    '(?<=/(?:projects|accounts|deployments|endpoints|models?|serving-endpoints)/)[^/:]+',
  'g',
);
const MAX_ROUTE_CHARACTERS = 200;

/** The path with ids and model names replaced by `*`, so that each request does not look like a new route. */
export function routeTemplateOf({ pathname }: URL): string {
  return pathname.replace(ID, '*').slice(0, MAX_ROUTE_CHARACTERS);
}
