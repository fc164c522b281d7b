import type { LLMResponseInit } from './model.js';

/** Makes `instanceof` hold across copies of this package, as when a bundle runs under the preload. */
function brand(type: abstract new (...args: never[]) => Error, name: string): void {
  const mark = Symbol.for(`spanchain.${name}`);
  Object.defineProperties(type.prototype, { [mark]: { value: true }, name: { value: name, writable: true } });
  Object.defineProperty(type, Symbol.hasInstance, {
    value(this: object, value: unknown) {
      if (this !== type) return Function.prototype[Symbol.hasInstance].call(this, value);
      return typeof value === 'object' && value !== null && mark in value;
    },
  });
}

export interface ProviderErrorOptions {
  /** The HTTP status. */
  status?: number;
  /** The provider's own name for the error. It becomes `error.type`, so it must not hold ids or free text. */
  code?: string;
  /** Default: true, unless the status is a 4xx other than 408, 409 and 429. */
  retryable?: boolean;
  /** How long the provider asked us to wait. */
  retryAfterSeconds?: number;
  cause?: unknown;
}

/** A model provider failed or refused. */
export class ProviderError extends Error {
  readonly status: number | undefined;
  readonly code: string | undefined;
  readonly retryable: boolean;
  readonly retryAfterSeconds: number | undefined;

  constructor(message: string, options: ProviderErrorOptions = {}) {
    super(message, options);
    const { status } = options;
    this.status = status;
    this.code = options.code;
    this.retryable = options.retryable ?? (status === undefined || isTransientStatus(status));
    this.retryAfterSeconds = options.retryAfterSeconds;
  }
}
brand(ProviderError, 'ProviderError');

function isTransientStatus(status: number): boolean {
  return status < 400 || status >= 500 || status === 408 || status === 409 || status === 429;
}

/** A tool failed in a way that a retry may fix. */
export class ToolError extends Error {}
brand(ToolError, 'ToolError');

/** Whether a retry may fix the error. */
export function isRetryable(error: unknown): boolean {
  return error instanceof ToolError || (error instanceof ProviderError && error.retryable);
}

/**
 * Throwing this from a middleware is the same as returning `response`. In a stream, throw it before the first event.
 */
export class MiddlewareTermination<Result = LLMResponseInit> extends Error {
  readonly response: Result;

  constructor(response: Result) {
    super('MiddlewareTermination was thrown outside of a middleware, or after the first event of a stream');
    this.response = response;
  }
}
brand(MiddlewareTermination, 'MiddlewareTermination');

/** A low-cardinality name for the error: the provider's code, else the HTTP status, else the class name. */
export function errorType(error: unknown): string {
  if (typeof error !== 'object' || error === null) return '_OTHER';
  const { code, status, name } = error as Record<string, unknown>;
  if (typeof code === 'string' && /^[\w.-]{1,64}$/.test(code)) return code;
  if (typeof status === 'number') return String(status);
  if (typeof name === 'string' && name !== 'Error' && /^\w{1,64}$/.test(name)) return name;
  return error.constructor?.name || '_OTHER';
}

export function errorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Returns the response of a `MiddlewareTermination`, and rethrows any other error. */
export function responseOfTermination(error: unknown): unknown {
  if (error instanceof MiddlewareTermination) return error.response;
  throw error;
}
