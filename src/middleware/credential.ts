import { hash } from 'node:crypto';
import { type CallContext, callOf } from '../protocol.js';

/**
 * The headers and query parameters that identify whose limits a request uses. Other headers are ignored, because one
 * that differs in every request would make each request look like a new caller.
 */
const CREDENTIAL_NAME = new RegExp(
  '(?:^|[-_])(?:auth(?:orization)?|(?:api|subscription|virtual)[-_]?key|(?:api|auth|access)[-_]?token)$|' +
    '^(?:key|openai-(?:organization|project)|anthropic-workspace-id|x-goog-user-project)$',
  'i',
);
/** Vertex AI keeps its quotas by project, and one token can serve several projects. */
const PROJECT_IN_PATH = /^[^?]*?\/projects\/([^/?]+)/;
const AWS_ACCESS_KEY = /^AWS4-\S+ Credential=([^/]+)/;
const JWT_PAYLOAD = /^(?:Bearer )?eyJ[\w-]+\.([\w-]+)\.[\w-]+$/i;
/** The claims that change when a token is renewed. The last three are Microsoft Entra's. */
const RENEWED_CLAIM = /^(?:iat|nbf|exp|jti|nonce|timestamp|aio|rh|uti)$/;

/**
 * A short hash that identifies the API key, token or project, and is safe to keep and to send to a store. Undefined for
 * a non-HTTP call, whose credential we cannot see.
 */
export function credentialIdOf(ctx: CallContext): string | undefined {
  const { http } = callOf(ctx);
  if (!http) return undefined;
  const { url, headers } = http;
  const query = url.includes('?') ? new URL(url).searchParams : [];
  const fields = [...headers, ...query]
    .filter(([name]) => CREDENTIAL_NAME.test(name))
    .map(([name, value]) => [name, stablePartOf(value)]);
  const text = JSON.stringify([fields, PROJECT_IN_PATH.exec(url)?.[1]]);
  return hash('sha256', text).slice(0, 16);
}

/** A signature changes with each request and a JSON Web Token with each renewal, but the caller stays the same. */
function stablePartOf(value: string): unknown {
  const payload = JWT_PAYLOAD.exec(value)?.[1];
  if (!payload) return AWS_ACCESS_KEY.exec(value)?.[1] ?? value;
  try {
    const claims = Object.entries(JSON.parse(Buffer.from(payload, 'base64url').toString()));
    const stable = claims.filter(([name]) => !RENEWED_CLAIM.test(name));
    return stable.length > 0 ? stable : value;
  } catch {
    return value;
  }
}
