/*
 * Runs one AWS client command through the same code as a `fetch` call. Where that code would call `fetch`, the request
 * goes through the rest of the SDK's stack. The response that it would return goes to the SDK's deserializer.
 */
import { attemptIn } from '../../call/call.js';
import { currentScope, parentContext, runInScope } from '../../call/scope.js';
import { guard } from '../../core/diagnostics.js';
import { fetchModel } from '../fetch/fetch-model.js';
import type { Plan } from '../fetch/plan.js';
import { type Fetch, ModelRequest } from '../fetch/request/request.js';
import { planner } from '../fetch/wrapper.js';
import { RoundTrip } from './round-trip.js';
import {
  type Arguments,
  type Context,
  copyWith,
  type Handler,
  type HttpRequest,
  plainHeaders,
  type Result,
} from './smithy.js';

const planIn = planner({ layers: [], global: true });

/** Represents the credentials in cache keys, because the request is not signed yet. */
const IDENTITY = 'authorization';

export async function runCommand(next: Handler, context: Context, args: Arguments): Promise<Result> {
  const scope = currentScope();
  const plan = planIn(scope);
  const request = await recognise(plan, args.request, context);
  if (!request) return next(args);

  const parent = parentContext(scope);
  const trips: RoundTrip[] = [];
  const ask = (sdkRetries: boolean) => {
    const send: Fetch = (url, init = {}) => {
      const retries = sdkRetries && !attemptIn(currentScope())?.call.retries;
      const trip = new RoundTrip(next, sentAs(args, new URL(url as string), init), { retries, signal: init.signal });
      trips.push(trip);
      return trip.reply;
    };
    // The second time, this is called from inside the first call's attempt, so restore the original scope.
    return runInScope(scope, parent, () => fetchModel(send, request, plan, scope));
  };
  try {
    const reply = await ask(true);
    const trip =
      trips.findLast((each) => each.canGive(reply)) ?? new RoundTrip(next, args, { retries: false, answer: reply });
    return cancelAtBreak(await trip.finish(reply, request.signal, () => ask(false)));
  } catch (error) {
    // Let the SDK throw its own abort error. It sends nothing once the signal has aborted.
    if (request.signal?.aborted && error === request.signal.reason) return await next(args);
    throw error;
  } finally {
    for (const trip of trips) trip.dismiss();
  }
}

async function recognise(plan: Plan, sent: HttpRequest, context: Context): Promise<ModelRequest | undefined> {
  const { protocol = 'https:', hostname, port, path, headers, body } = sent;
  const href = `${protocol}//${hostname}${port ? `:${port}` : ''}${path}`;
  // The findings and the format may each have to be loaded.
  for (let load = 0; load < 2; load++) await Promise.resolve(plan.endpointOf(href)).catch(() => {});
  return guard('reading a request', () => {
    const endpoint = plan.endpointOf(href);
    const text = body instanceof Uint8Array ? new TextDecoder().decode(body) : body;
    if (!endpoint || endpoint instanceof Promise || typeof text !== 'string') return undefined;
    const { abortSignal, selectedHttpAuthScheme } = context.__smithy_context ?? {};
    const { accessKeyId, token } = selectedHttpAuthScheme?.identity ?? {};
    const signal = abortSignal instanceof AbortSignal ? abortSignal : undefined;
    const init = {
      method: 'POST',
      headers: { ...plainHeaders(headers), [IDENTITY]: accessKeyId ?? token ?? '' },
      body: text,
      signal,
    };
    const named = { ...endpoint, provider: endpoint.provider ?? endpoint.format.owner };
    return ModelRequest.recognise(named, [href, init], text);
  });
}

/** The command's arguments, with any edits that a middleware made to the request. */
function sentAs(args: Arguments, url: URL, init: RequestInit): Arguments {
  const original = args.request;
  const headers = Object.fromEntries([...new Headers(init.headers)].filter(([name]) => name !== IDENTITY));
  if (original.headers[':authority']) headers[':authority'] = original.headers[':authority'];
  const isEdited = headers['content-length'] === undefined;
  if (isEdited) headers['content-length'] = String(Buffer.byteLength(init.body as string));
  const body = isEdited ? init.body : original.body;
  return { ...args, request: copyWith(original, { path: url.pathname, headers, body }) };
}

function cancelAtBreak({ result, cancel }: { result: Result; cancel(): void }): Result {
  const { output = {} } = result;
  const field = ['stream', 'body'].find((name) => Symbol.asyncIterator in Object(output[name]));
  if (!field) return result;
  // After a `break` the SDK does not cancel the body, so the span and a limiter's slot would stay open.
  const events = output[field] as AsyncIterable<unknown>;
  output[field] = {
    async *[Symbol.asyncIterator]() {
      try {
        yield* events;
      } finally {
        cancel();
      }
    },
  };
  return result;
}
