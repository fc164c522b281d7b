import { warnOnce } from './diagnostics.js';
import type { CallContext, Middleware, NextFn, StreamMiddleware, StreamNextFn, Traits } from './types.js';
import { invalid, list } from './util/check.js';

/** A middleware as the chain runs it. It may lack one of the two methods, and `forShape` then leaves it out. */
export interface AnyMiddleware {
  readonly name?: string;
  readonly streaming?: boolean;
  readonly traits?: Traits;
  process(ctx: CallContext, next: NextFn<CallContext, unknown>): unknown;
  stream(ctx: CallContext, next: StreamNextFn<CallContext, unknown>): AsyncIterable<unknown>;
}

/** Whether the value has a `process` method. */
export function isMiddleware(value: unknown): value is Middleware {
  return typeof (value as Middleware | undefined)?.process === 'function';
}

/** Whether the value has a `stream` method. */
export function isStreamMiddleware(value: unknown): value is StreamMiddleware {
  return typeof (value as StreamMiddleware | undefined)?.stream === 'function';
}

export function checkMiddleware(name: string, middleware: readonly unknown[]): AnyMiddleware[] {
  return list(name, middleware).map((each, index) => {
    if (isMiddleware(each) || isStreamMiddleware(each)) return each as object as AnyMiddleware;
    throw invalid(`${name}[${index}]`, 'an object with a process() or a stream() method', each);
  });
}

export function nameOf(middleware: AnyMiddleware): string {
  const className = middleware.constructor?.name;
  return middleware.name ?? (className && className !== 'Object' ? className : 'anonymous');
}

/** Names the middleware or handler that returned an invalid result, for the error message. */
export function authorOf(middleware: AnyMiddleware | undefined): string {
  return middleware ? `the middleware "${nameOf(middleware)}"` : 'the handler';
}

export function joinMiddleware(outer: readonly AnyMiddleware[], inner: readonly AnyMiddleware[]): AnyMiddleware[] {
  return [...outer, ...inner.filter((each) => !(each.traits?.runsOnce && outer.includes(each)))];
}

/**
 * Selects the middleware for a streaming or a plain call. It warns when a stream skips one, since the user might
 * otherwise not notice that, say, a redaction does not apply to streams.
 */
export function forShape(middleware: readonly AnyMiddleware[], stream: boolean): readonly AnyMiddleware[] {
  if (!stream) return middleware.filter((each) => each.process);
  return middleware.filter((each) => {
    if (!each.stream && each.streaming !== false) {
      warnOnce(
        each,
        `a streaming call skipped the middleware "${nameOf(each)}", which has only process(). ` +
          'Give it a stream() method, or set `streaming: false` on it if that is intended.',
      );
    }
    return each.stream;
  });
}

/** The middleware's traits, without those that a subclass loses by overriding `process` or `stream`. */
export function traitsOf({ traits, process, stream }: AnyMiddleware): Traits {
  const declared = traits?.declaredBy?.prototype as AnyMiddleware | undefined;
  if (!declared || (declared.process === process && declared.stream === stream)) return traits ?? {};
  return { ...traits, allFormats: false, readsOutput: true };
}

/** Whether the middleware runs on calls with no messages, such as embeddings. Warns if a subclass no longer does. */
export function runsOnAllFormats(middleware: AnyMiddleware): boolean {
  if (traitsOf(middleware).allFormats) return true;
  if (middleware.traits?.allFormats) {
    warnOnce(
      middleware,
      `a call with no messages, such as embeddings, skipped the middleware "${nameOf(middleware)}", because it ` +
        'overrides process() or stream() of a built-in and may expect messages. To run it on such calls, give it ' +
        '`traits = { ...this.traits, declaredBy: undefined, readsOutput: true }`. To silence this warning, set `allFormats: false` in its traits.',
    );
  }
  return false;
}
