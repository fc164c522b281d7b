import type { ModelRequest } from './request.js';

const SIGNATURE = /^AWS4-\S+ Credential=([^/]+)\S* ?SignedHeaders=([^,]+)/;

/**
 * The headers that AWS Signature Version 4 covers, besides the URL and the body. Undefined if the request is not
 * signed.
 */
export function signedHeaders(request: ModelRequest): string[] | undefined {
  return SIGNATURE.exec(request.header('authorization') ?? '')?.[2]?.split(';');
}

/** Reduces a signature to its access key, because the signature changes every second and the key does not. */
export function withoutSignature(authorization: string): string {
  return SIGNATURE.exec(authorization)?.[1] ?? authorization;
}

/**
 * Throws if an edit broke the signature, since AWS's 403 would not explain why. A middleware may sign the request
 * again.
 */
export function checkSignature(original: ModelRequest, edited: ModelRequest): ModelRequest {
  const signed = signedHeaders(original);
  if (!signed || edited.header('authorization') !== original.header('authorization')) return edited;
  const isSame = (name: string) => edited.header(name) === original.header(name);
  if (edited.text === original.text && edited.url.href === original.url.href && signed.every(isSame)) return edited;
  const message =
    'A middleware changed a request that its client has already signed with AWS credentials, so AWS would refuse it. ' +
    "Give the client a Bedrock API key, or use AWS's own client with instrumentBedrock(), which edits before signing.";
  throw Object.assign(new Error(message), { code: 'signed_request' });
}
