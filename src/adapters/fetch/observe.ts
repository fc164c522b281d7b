/* A fetched call with no middleware. The app gets the response as soon as its headers are in, and we only observe the body. */
import type { RequestContext } from '../../core/types.js';
import type { FetchAdapter } from './adapter.js';
import { ObservedCall } from './observed-call.js';
import { type BodyFilter, bodyStream, readerOf } from './reply/body-stream.js';
import { responseLike } from './reply/reply.js';
import { downloadBody } from './reply/whole-body.js';
import { framingOf } from './stream/framing.js';

export async function observe(fetched: FetchAdapter, ctx: RequestContext, filter: BodyFilter): Promise<Response> {
  const call = new ObservedCall(fetched, ctx);
  const { attempt, observation } = call.started;
  let response: Response;
  try {
    response = await observation.enter(() => fetched.send(attempt));
  } catch (error) {
    call.end(call.endingOfBreak(error));
    throw error;
  }
  try {
    const isStream = call.isStream(response.status, response.headers.get('content-type'));
    if (response.body) return isStream ? followStream(call, response, fetched, filter) : followWhole(call, response);
  } catch {
    // A mock response may have any kind of body.
  }
  call.endWithBody(response.ok === false ? response.status : 200, () => undefined, undefined);
  return response;
}

/** Reads the body at once, since the tokens are spent even if the app never reads it. */
function followWhole(call: ObservedCall, response: Response): Response {
  const header = (name: string) => response.headers.get(name) ?? undefined;
  return downloadBody(
    response,
    (content, isCancelled) => call.endWithBody(response.status, header, content, isCancelled),
    (error) => call.end(call.endingOfBreak(error)),
  );
}

/** Reads from the provider only when the app reads, so backpressure still works. */
function followStream(
  call: ObservedCall,
  response: Response,
  { original }: FetchAdapter,
  filter: BodyFilter,
): Response {
  const reader = readerOf(response);
  const decode = framingOf(original.endpoint.format, response.headers.get('content-type')).createDecoder(false);
  const { end, feed } = call.followStream();
  const read = async () => {
    end.reading = true;
    const { done, value } = await reader.read().catch((error) => {
      end.end(call.endingOfBreak(error));
      throw error;
    });
    end.reading = false;
    feed(decode(value), done);
    return value;
  };
  const cancel = (reason: unknown) => {
    end.abandon();
    return reader.cancel(reason);
  };
  return responseLike(response, bodyStream(filter({ read, cancel }), original.signal));
}
