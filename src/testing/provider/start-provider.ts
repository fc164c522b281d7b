import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { type Clock, systemClock } from '../../core/clock.js';
import { errorMessage } from '../../core/errors.js';
import { flag, invalid, knownOptions, withMethods } from '../../core/util/check.js';
import { checkReply } from './check-reply.js';
import { Exchange } from './exchange.js';
import { PromptCache } from './prompt-cache.js';
import { type ErrorReply, isAnswer, type RecordedRequest, type Reply, type Script } from './script.js';
import { Strict } from './strict/strict.js';

export interface ProviderOptions {
  /** The clock for the replies' delays. Default: real time. */
  clock?: Clock;
  /** `false` leaves `requests` empty, so that a long run holds no memory. Default: true. */
  keepRequests?: boolean;
  /** Simulates the prompt cache of each model's provider, and reports cached tokens in the usage. Default: false. */
  promptCache?: boolean;
  /** Rejects chat requests that OpenAI, Anthropic or Gemini would reject, instead of answering them. Default: false. */
  strict?: boolean;
}

export interface ScriptedProvider {
  /** The base URL for every SDK except OpenAI's. */
  readonly url: string;
  /** The base URL for OpenAI's SDK: `url` followed by `/v1`. */
  readonly openaiUrl: string;
  readonly requests: readonly RecordedRequest[];
  /** Stops listening and drops every open connection. */
  close(): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}

/** Room for a burst of new connections. Past Node's default of 511, each waits a second to try again. */
const BACKLOG = 4096;

/**
 * Starts a loopback server that answers from a script. Each request's path decides the format of its reply.
 *
 * @example
 * await using provider = await startProvider([{ error: { status: 429 } }, 'Hello']);
 * const client = new OpenAI({ baseURL: provider.openaiUrl, apiKey: 'test' });
 */
export async function startProvider(script: Script, options: ProviderOptions = {}): Promise<ScriptedProvider> {
  const {
    clock = systemClock,
    keepRequests = true,
    promptCache = false,
    strict = false,
  } = knownOptions('startProvider', options, ['clock', 'keepRequests', 'promptCache', 'strict']);
  withMethods('startProvider: clock', clock, ['now', 'sleep']);
  flag('startProvider: keepRequests', keepRequests);
  const cache = flag('startProvider: promptCache', promptCache) ? new PromptCache(clock) : undefined;
  const rules = flag('startProvider: strict', strict) ? new Strict() : undefined;
  const replyTo = readScript(script);
  const requests: RecordedRequest[] = [];
  const open = new Set<Exchange>();
  let count = 0;

  async function serve(exchange: Exchange): Promise<void> {
    const request = { ...(await exchange.read()), index: count++ };
    if (keepRequests) requests.push(request);
    try {
      const reply = rules?.refusalOf(request) ?? (await replyTo(request));
      await exchange.send(rules && isAnswer(reply) ? rules.issue(reply, request) : reply, request);
    } catch (error) {
      if (!exchange.unanswered) throw error;
      await exchange.send(refusal('script_failed', request, errorMessage(error)), request);
    }
  }

  // No keep-alive timeout: closing a connection just as the client reuses it would cause an unscripted failure.
  const server = createServer({ keepAliveTimeout: 0 }, (incoming, response) => {
    const exchange = new Exchange(incoming, response, clock, cache);
    open.add(exchange);
    response.once('close', () => open.delete(exchange));
    serve(exchange).catch(() => exchange.cut());
  });
  await once(server.listen({ host: '127.0.0.1', port: 0, backlog: BACKLOG }), 'listening');

  const close = () =>
    new Promise<void>((resolve) => {
      server.close(() => resolve());
      for (const exchange of open) exchange.cut();
      server.closeAllConnections();
    });
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { url, openaiUrl: `${url}/v1`, requests, close, [Symbol.asyncDispose]: close };
}

function readScript(script: Script): (request: RecordedRequest) => Promise<Exclude<Reply, string>> {
  if (typeof script === 'function') {
    return async (request) => {
      const reply = await script(request);
      if (reply !== undefined) return checkReply('reply', reply);
      return refusal('script_exhausted', request, 'the script ran out: its function returned no reply');
    };
  }
  if (!Array.isArray(script)) throw invalid('startProvider: script', 'a list of replies or a function', script);
  const replies = script.map((reply, index) => checkReply(`startProvider: script[${index}]`, reply));
  const ranOut = `the script ran out after ${replies.length} ${replies.length === 1 ? 'reply' : 'replies'}`;
  return async (request) => replies[request.index] ?? refusal('script_exhausted', request, ranOut);
}

/** Neither the SDKs nor `RetryMiddleware` retry this error, so the test fails immediately with this message. */
function refusal(code: string, request: RecordedRequest, reason: string): ErrorReply {
  const message = `The scripted provider cannot answer request ${request.index + 1}: ${reason}`;
  return { error: { status: 400, code, message }, headers: { 'x-should-retry': 'false' } };
}
