import { setTimeout } from 'node:timers/promises';
import { ANSWER, framesOf, TOOL_CALLS_PER_RUN, toolCallOf } from '../workloads.js';
import { listen } from './listen.js';

/**
 * A model writes more slowly than an app reads. A stream that was sent all at once would reach the SDK as one large read,
 * which it copies again for each chunk, and the benchmark would measure little but the collection of those copies.
 */
const FRAMES_PER_PACKET = 5;
const MILLISECONDS_PER_PACKET = 3;

/** A base URL that ends in `/stream/200` gets streams of 200 chunks, and `/tools` gets tool calls. */
export function startProvider() {
  const streams = new Map();
  let toolCalls = 0;
  return listen(async (request, body, response) => {
    const [, kind, chunks] = request.url.split('/');
    if (kind !== 'stream') {
      const asksForTool = kind === 'tools' && body.toString().split('"tool_call_id"').length <= TOOL_CALLS_PER_RUN;
      response.setHeader('content-type', 'application/json').end(asksForTool ? toolCallOf(++toolCalls) : ANSWER);
      return;
    }
    if (!streams.has(chunks)) streams.set(chunks, framesOf(Number(chunks)));
    response.setHeader('content-type', 'text/event-stream');
    for (const [index, frame] of streams.get(chunks).entries()) {
      response.write(frame);
      if ((index + 1) % FRAMES_PER_PACKET === 0) await setTimeout(MILLISECONDS_PER_PACKET);
    }
    response.end();
  });
}
