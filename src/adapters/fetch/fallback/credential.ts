import { warnOnce } from '../../../core/diagnostics.js';
import type { LLMConfig } from '../../../core/model.js';
import { omit } from '../../../wire/shared/json.js';
import type { ModelRequest } from '../request/request.js';

/** The names of headers that may hold a credential, or name an account. */
const CREDENTIAL =
  /auth|(?<!idempotency-)key|token|secret|cookie|passw|credential|signature|jwt|bearer|organization|project|workspace|account|client-id/;

/** A header's value that is a credential, or holds one, whatever the header's name. */
const CREDENTIAL_VALUE = /^(?:bearer|basic) \S+$|(?<![\w-])(?:sk-[\w-]{16}|eyJ[\w-]+\.[\w-]+\.)|api[-_]?key/i;

/** The names of a body's fields that may hold a credential, as gateways take one. */
const CREDENTIAL_FIELD = /api_?key|secret|password|authoriz|credential|_token$|headers$/i;

/**
 * The headers that a request may be sent with. A middleware inside a fallback usually sets the original provider's key
 * without checking the host, so a target with its own key accepts no credential header from middleware.
 */
export function withOwnCredential({ endpoint, headers: own }: ModelRequest, edited: Headers): Headers {
  if (!endpoint.hasOwnCredential) return edited;
  const headers = new Headers([
    ...[...edited].filter((header) => !mayBeCredential(header)),
    ...[...own].filter((header) => mayBeCredential(header)),
  ]);
  for (const [name, value] of edited) {
    if (headers.get(name) !== value) warnNotSent(`the header ${name}`, endpoint.url);
  }
  return headers;
}

/** Does the same for fields that a middleware adds to the body. Returns `config` itself if none is removed. */
export function withoutCredentialFields(request: ModelRequest, config: LLMConfig): LLMConfig {
  const { providerData = {} } = config;
  const names = Object.keys(providerData).filter((name) => CREDENTIAL_FIELD.test(name));
  for (const name of names) warnNotSent(`the field ${name}`, request.url);
  return names.length > 0 ? { ...config, providerData: omit(providerData, ...names) } : config;
}

function mayBeCredential([name, value]: [string, string]): boolean {
  return CREDENTIAL.test(name) || CREDENTIAL_VALUE.test(value);
}

function warnNotSent(what: string, target: URL): void {
  warnOnce(
    warnNotSent,
    `a middleware set ${what} after a call had fallen back to ${target.host}. It may be a credential ` +
      "for the first provider, so it was not sent. If the target needs it, set it in the target's `headers` or `fetch`.",
  );
}
