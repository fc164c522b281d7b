import type { WireRequest } from './format.js';
import { providerOf } from './providers.js';

/** The providers whose OpenAI-style streams report usage only on request, and that document the option. */
const PROVIDERS: unknown[] = ['openai', 'x_ai', 'deepseek', 'gcp.gemini'];
const FIRST_AZURE_VERSION = '2024-09-01';

/**
 * Whether the host is known to accept `stream_options`. Some compatible servers reject it, and a gateway may route to
 * one of those, whichever provider the user has named for the gateway.
 */
export function acceptsStreamOptions(request: WireRequest): boolean {
  const { url } = request;
  const provider = providerOf(url);
  if (provider !== 'azure.ai.openai') return PROVIDERS.includes(provider);
  const version = url.searchParams.get('api-version') ?? '';
  const isRecent = url.pathname.includes('/openai/v1/') || (/^\d/.test(version) && version >= FIRST_AZURE_VERSION);
  // Azure rejects the option in a request that searches the user's own data.
  return isRecent && request.body.data_sources === undefined;
}
