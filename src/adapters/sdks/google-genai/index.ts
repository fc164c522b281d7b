/* What we know about the internals of Google's SDK, `@google/genai`. */
import type { WireRequest } from '../../../wire/format.js';

export function isFromGoogleSdk({ header }: WireRequest): boolean {
  return header('x-goog-api-client')?.includes('google-genai-sdk') ?? false;
}

/**
 * After a `break`, Google's SDK only releases the body's reader, where other SDKs cancel it. The span, the connection
 * and a limiter's slot would then stay open.
 */
export function cancelOnRelease(response: Response): Response {
  const { body } = response;
  if (!body) return response;
  const original = body.getReader.bind(body);
  const getReader = () => {
    const reader = original();
    const releaseLock = reader.releaseLock.bind(reader);
    reader.releaseLock = () => {
      reader.cancel().catch(() => {});
      releaseLock();
    };
    return reader;
  };
  Object.defineProperty(body, 'getReader', { value: getReader, configurable: true });
  return response;
}
