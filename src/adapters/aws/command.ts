/*
 * One command of the AWS client, on the path of a fetched call. Where that path would call fetch, the request goes
 * through the rest of the SDK's own stack. What it would give the app goes to the SDK's deserializer.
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

/** It stands for the credentials in the keys of a cache. The signature comes later. */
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
    // A second time, this is called from within the first call's attempt.
    return runInScope(scope, parent, () => fetchModel(send, request, plan, scope));
  };
  try {
    const reply = await ask(true);
    const trip =
      trips.findLast((each) => each.canGive(reply)) ?? new RoundTrip(next, args, { retries: false, answer: reply });
    return cancelAtBreak(await trip.finish(reply, request.signal, () => ask(false)));
  } catch (error) {
    // The SDK has an error of its own for an abort, and sends nothing to make it.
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

/** The command's arguments, with the request as a middleware has left it. */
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
  // At a `break` the SDK leaves the body as it is, and the span and a limiter's slot would stay open.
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
