import { guard } from '../../core/diagnostics.js';
import type { LLMConfig } from '../../core/model.js';
import type { CallContext, Hooks, Outcome, RequestContext } from '../../core/types.js';
import { callable, optional, record } from '../../core/util/check.js';
import type { Redirect, RequestIdentity } from '../adapter.js';
import type { Call, Observer } from '../call.js';
import { type AttemptInfo, CALL, CallInfo, type HttpExchange } from './call-of.js';
import { copyContext } from './context.js';

export function checkHooks(name: string, hooks: Hooks): Hooks {
  const { onLlmStart, onLlmEnd } = record(name, hooks);
  if (!onLlmStart && !onLlmEnd && Object.keys(hooks).length > 0) {
    throw new TypeError(`${name} must have onLlmStart or onLlmEnd, but has ${Object.keys(hooks).join(', ')}`);
  }
  optional(callable, `${name}.onLlmStart`, onLlmStart);
  optional(callable, `${name}.onLlmEnd`, onLlmEnd);
  return hooks;
}

/**
 * Both hooks get the same context. Each gets a fresh copy of the request when it first reads it. `metadata` is shared.
 */
export function hooksObserver(hooks: Hooks): Observer {
  return (live, call) => {
    const copies = new Map<string, unknown>();
    const ctx = readOnlyContext(live, call, copies) as RequestContext;
    if (hooks.onLlmEnd) call.collectOutput();
    guard('onLlmStart', () => hooks.onLlmStart?.(ctx));
    return {
      end(outcome) {
        copies.clear();
        // A middleware may have replaced these, to pass data to `onLlmEnd`.
        Object.assign(ctx, { agentName: live.agentName, metadata: live.metadata });
        const copy = () => (outcome.status === 'ok' ? deepCopy(outcome) : { ...outcome });
        guard('onLlmEnd', () => hooks.onLlmEnd?.(ctx, copy() as Outcome));
      },
    };
  };
}

function readOnlyContext(live: CallContext, call: Call, copies = new Map<string, unknown>()): CallContext {
  const ctx = copyContext(live, { [CALL]: new ReadOnlyCallInfo(call) });
  for (const field of ['messages', 'config']) {
    const get = () => copies.get(field) ?? copies.set(field, deepCopy(Reflect.get(live, field))).get(field);
    const set = (value: unknown) => copies.set(field, value);
    if (field in live) Object.defineProperty(ctx, field, { get, set, enumerable: true, configurable: true });
  }
  return ctx;
}

/** What `callOf` returns inside a hook: copies, and methods that do not change the call. */
class ReadOnlyCallInfo extends CallInfo {
  override get http(): HttpExchange | undefined {
    const http = super.http;
    return (
      http && {
        url: http.url,
        get headers() {
          return new Headers(http.headers);
        },
        get reply() {
          return http.reply && { status: http.reply.status, headers: new Headers(http.reply.headers) };
        },
      }
    );
  }

  override get outerContext(): CallContext | undefined {
    const { outer } = this.state;
    return outer && readOnlyContext(outer.ctx, outer.call);
  }

  override config(ctx: CallContext) {
    return deepCopy(super.config(ctx)) as LLMConfig | undefined;
  }

  override identity(ctx: CallContext) {
    return deepCopy(super.identity(ctx)) as RequestIdentity;
  }

  override trackAttempts(): () => AttemptInfo[] | undefined {
    const attempts = super.trackAttempts();
    return () =>
      attempts()?.map((attempt) => ({
        usage: attempt.usage && { ...attempt.usage },
        quotas: attempt.quotas,
        errorType: attempt.errorType,
        onEnd: (listener) => attempt.onEnd(() => guard("a hook's listener", listener)),
      }));
  }

  override async redirect(): Promise<Redirect> {
    return { refusal: 'hook' };
  }

  override setStoredSource(): void {}
  override takeOverRetries(): void {}
  override holdOutput(): void {}
  override keepOpen(): () => void {
    return () => {};
  }
}

/**
 * Copies arrays and plain objects. `structuredClone` would throw on the functions and schemas that a config may hold.
 */
function deepCopy(value: unknown, copies = new Map<unknown, object>()): unknown {
  const isPlain = value && Object.getPrototypeOf(Object.getPrototypeOf(value) ?? Object.prototype) === null;
  if (copies.has(value) || !(isPlain || Array.isArray(value))) return copies.get(value) ?? value;
  const copy = Array.isArray(value) ? [...value] : { ...value };
  copies.set(value, copy);
  for (const [key, field] of Object.entries(copy)) Reflect.set(copy, key, deepCopy(field, copies));
  return copy;
}
