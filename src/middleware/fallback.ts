import type { CallContext, FallbackTarget, NextFn, Redirect, StreamNextFn, Traits } from '../protocol.js';
import {
  callOf,
  check,
  emit,
  errorType,
  isRetryable,
  MiddlewareTermination,
  ProviderError,
  watchStream,
} from '../protocol.js';

export interface FallbackOptions {
  /** They are tried in this order. */
  targets: readonly FallbackTarget[];
  /** Return true to fall back after the first provider's error. `isOutage` is what the built-in rule would decide. */
  when?(error: unknown, isOutage: boolean): boolean | Promise<boolean>;
}

type Route = Exclude<Redirect, { refusal: string }>;

const OWNER = 'FallbackMiddleware';
const FORMATS = ['openai-chat', 'openai-responses', 'anthropic', 'gemini'] as const;

/**
 * Tries other models or providers when the app's own fails, and returns the answer in the format that its SDK expects.
 *
 * @example
 * new FallbackMiddleware({ targets: [{ format: 'anthropic', baseUrl, apiKey, model: 'claude-sonnet-5-5' }] });
 */
export class FallbackMiddleware {
  readonly name: string = 'fallback';
  readonly traits: Traits = { runsOnce: true, readsOutput: false, declaredBy: FallbackMiddleware };
  /** Private, since they hold keys. */
  readonly #targets: readonly FallbackTarget[];
  readonly #when: FallbackOptions['when'];

  constructor(options: FallbackOptions) {
    const { targets, when } = check.knownOptions(OWNER, options, ['targets', 'when']);
    if (check.list(`${OWNER}: targets`, targets).length === 0)
      throw check.invalid(`${OWNER}: targets`, 'one or more', targets);
    this.#targets = targets.map((target, index) => checkTarget(`${OWNER}: targets[${index}]`, target));
    this.#when = check.optional(check.callable, `${OWNER}: when`, when);
  }

  async process<Context extends CallContext, Result>(ctx: Context, next: NextFn<Context, Result>): Promise<Result> {
    const failures: unknown[] = [];
    for await (const route of this.#routes(ctx, failures)) {
      try {
        return await (route ? route.process(ctx, next) : next(ctx));
      } catch (error) {
        failures.push(error);
      }
    }
    throw failures[0];
  }

  async *stream<Context extends CallContext, Event>(
    ctx: Context,
    next: StreamNextFn<Context, Event>,
  ): AsyncIterable<Event> {
    callOf(ctx).holdOutput();
    const failures: unknown[] = [];
    let delivered = false;
    for await (const route of this.#routes(ctx, failures)) {
      try {
        return yield* watchStream<Event>(ctx, () => ({
          open: () => (route ? route.stream(ctx, next) : next(ctx)),
          onEvent() {
            delivered = true;
          },
          onEnd({ status }) {
            delivered ||= status === 'ok';
          },
        }));
      } catch (error) {
        if (delivered) throw error;
        failures.push(error);
      }
    }
    throw failures[0];
  }

  /** Yields undefined for the app's own target, and after each failure the next target that can take the request. */
  async *#routes(ctx: CallContext, failures: readonly unknown[]): AsyncGenerator<Route | undefined> {
    yield undefined;
    const call = callOf(ctx);
    const throwIfAbortedOrTerminated = () => {
      if (ctx.signal?.aborted || failures.at(-1) instanceof MiddlewareTermination) throw failures.at(-1);
    };
    throwIfAbortedOrTerminated();
    const outage = isOutage(failures[0]);
    if (call.kind !== 'model' || !((await this.#when?.(failures[0], outage)) ?? outage)) return;

    let from = call.config(ctx)?.model;
    for (const target of this.#targets) {
      if (!target.format && target.model === call.config(ctx)?.model) continue;
      const route = await call.redirect(ctx, target);
      const between = { 'spanchain.fallback.from': from, 'spanchain.fallback.to': target.model };
      if (route.refusal !== undefined) {
        emit(ctx, 'spanchain.fallback.skipped', { ...between, 'spanchain.fallback.reason': route.refusal });
        if (route.resend) throw route.resend;
        continue;
      }
      // Turn off the SDK's retries only now, so that a call with no usable target still gets them.
      call.takeOverRetries();
      const dropped = route.dropped.length > 0 && { 'spanchain.fallback.dropped': route.dropped };
      emit(ctx, 'spanchain.fallback', {
        ...between,
        'spanchain.fallback.reason': errorType(failures.at(-1)),
        ...dropped,
      });
      yield route;
      throwIfAbortedOrTerminated();
      from = target.model;
    }
    if (failures.length > 1)
      emit(ctx, 'spanchain.fallback.exhausted', {
        'spanchain.fallback.from': from,
        'error.type': errorType(failures.at(-1)),
      });
  }
}

/** A retryable failure or a timeout, an open circuit, or a quota or a balance that is used up. */
function isOutage(error: unknown): boolean {
  if (!(error instanceof ProviderError)) return false;
  const { status = 0, code, message } = error;
  return (
    isRetryable(error) ||
    code === 'circuit_open' ||
    status === 429 ||
    status === 402 ||
    status >= 500 ||
    /credit balance is too low/.test(message)
  );
}

function checkTarget(name: string, target: FallbackTarget): FallbackTarget {
  const model = check.nonBlank(`${name}.model`, check.record(name, target).model).trim();
  if (target.format === undefined) {
    const stray = Object.keys(target).find((key) => key !== 'model' && key !== 'format');
    if (stray) throw new TypeError(`${name} has ${stray}, so it also needs a format: ${FORMATS.join(', ')}`);
    return { model };
  }
  const { format, baseUrl, apiKey, headers } = check.knownOptions(name, target, [
    'format',
    'baseUrl',
    'apiKey',
    'model',
    'headers',
    'fetch',
  ]);
  check.oneOf(`${name}.format`, format, FORMATS);
  check.optional(check.callable, `${name}.fetch`, target.fetch);
  // Neither value is quoted, since either may hold a secret.
  if (!/^https?:$/.test(URL.parse(baseUrl)?.protocol ?? ''))
    throw new TypeError(`${name}.baseUrl must be an http or https URL`);
  if (typeof apiKey !== 'string' || !/^[!-~]+$/.test(apiKey.trim()))
    throw new TypeError(`${name}.apiKey must be a key, but is missing or has spaces in it`);
  return { ...target, model, apiKey: apiKey.trim(), headers: Object.fromEntries(new Headers(headers)) };
}
