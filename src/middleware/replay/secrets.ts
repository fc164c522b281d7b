import type { Json } from '../storable.js';
import type { RecordedOutcome } from './entry.js';

const REDACTED = '[redacted]';

/** A field of a request that holds a credential, as an MCP server's settings or a tool's arguments may have. */
const SECRET_FIELD =
  /(?:(?:api|access|secret|private|subscription)[_-]?key|(?:access|auth(?:orization)?|bearer|refresh|session|api)[_-]?token|authorization|password|secret|cookie)$/i;
/** A header or a query parameter that carries a credential. */
const SECRET_CARRIER = /auth|key|token|secret|sig|cookie/i;
/** The additional secret parameters of a signed URL. */
const SIGNATURE = /^sig$|(?:signature|credential|security-token)$/i;
/** These names are also used for non-secrets, so their value is removed only if it looks like a key. */
const MAYBE_SECRET = /^(?:key|token)$/i;
const WHOLE_URL = /^[a-z][a-z\d+.-]*:\/\/\S+$/i;
/** Excludes placeholder keys such as `test` or `anything`, which are words that a prompt may contain. */
const LOOKS_LIKE_A_KEY = /^(?=.*\d).{8}|^.{16}/;

/** A URL within a text, which may itself be within JSON or Markdown. */
const URL_IN_TEXT = /https?:\/\/[^\s"'<>\\)`]+/g;

/** For each recording's path, the secrets that its answers echoed. The app may pass them on in later requests. */
const repeatedIn = new Map<string, Set<string>>();

/** Removes one call's credentials from the stored request and answer, wherever they appear. */
export class Secrets {
  readonly #values = new Set<string>();
  readonly #repeated: Set<string>;

  /** `credential` comes from the call's identity. Its headers and parameters are [name, value] pairs. */
  constructor(credential: unknown, path: string) {
    this.#repeated = repeatedIn.get(path) ?? new Set();
    repeatedIn.set(path, this.#repeated);
    for (const pair of [credential].flat(2)) {
      if (Array.isArray(pair) && SECRET_CARRIER.test(pair[0])) this.#note(pair[1]);
    }
  }

  /** The result is the same for any credential, so that a request matches with any API key. */
  redactRequest(request: Json): { request: Json; requestInVersion1: Json } {
    const withoutFields = mapStrings(request, (text, field, holder) => {
      const isSecret = SECRET_FIELD.test(field) || (/headers$/i.test(holder) && SECRET_CARRIER.test(field));
      if (isSecret) return this.#redact(text);
      return WHOLE_URL.test(text) ? this.#redactUrl(text) : text;
    });
    const requestInVersion1 = mapStrings(withoutFields, (text) => without(this.#values, text));
    return { request: mapStrings(requestInVersion1, (text) => this.#redactText(text)), requestInVersion1 };
  }

  redactAnswer(answer: RecordedOutcome): RecordedOutcome {
    const stored = mapStrings(answer as Json, (text) =>
      this.#redactText(without(this.#values, text)),
    ) as RecordedOutcome;
    this.noteReplayed(stored);
    return stored;
  }

  /** A replay must remove the same secrets from later requests as the recording did. */
  noteReplayed({ pieces, result, error }: RecordedOutcome): void {
    if (this.#values.size === 0 || !JSON.stringify([pieces, result, error]).includes(REDACTED)) return;
    for (const value of this.#values) this.#repeated.add(value);
  }

  #redactText(text: string): string {
    const rest = without(this.#repeated, text);
    return rest.includes('://') ? rest.replace(URL_IN_TEXT, (url) => this.#redactUrl(url)) : rest;
  }

  /** Edits the string directly, because `URL` would also normalise the rest of it. */
  #redactUrl(url: string): string {
    return url
      .replace(/^([^/]+\/\/[^/?#:]*:)([^/?#]+)(?=@)/, (_, start, password) => start + this.#redact(password))
      .replace(/(?<=[?&])([\w.-]+)=([^&#]+)/g, (pair, name, value) => {
        const isSecret =
          SECRET_FIELD.test(name) || SIGNATURE.test(name) || (MAYBE_SECRET.test(name) && LOOKS_LIKE_A_KEY.test(value));
        return isSecret ? `${name}=${this.#redact(value)}` : pair;
      });
  }

  #redact(value: string): string {
    this.#note(value);
    return REDACTED;
  }

  #note(value: string): void {
    const key = value.replace(/^(?:Bearer|Basic)\s+/i, '');
    if (LOOKS_LIKE_A_KEY.test(key)) this.#values.add(key);
  }
}

function without(secrets: ReadonlySet<string>, text: string): string {
  let rest = text;
  for (const secret of secrets) rest = rest.replaceAll(secret, REDACTED);
  return rest;
}

/** `field` is the string's key, and `holder` is the key of the object that contains it. */
type Change = (text: string, field: string, holder: string) => string;

function mapStrings(value: Json, change: Change, field = '', holder = ''): Json {
  if (typeof value === 'string') return change(value, field, holder);
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, change));
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapStrings(item, change, key, field)]));
}
