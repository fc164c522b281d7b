import { setImmediate } from 'node:timers/promises';
import { ANSWER, framesOf, TOOL_CALLS_PER_RUN, toolCallOf } from '../workloads.js';
import { listen } from './listen.js';

const FRAMES_PER_PACKET = 10;

/** Answers at once. A base URL that ends in `/stream/200` gets streams of 200 chunks, and `/tools` gets tool calls. */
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
      if ((index + 1) % FRAMES_PER_PACKET === 0) await setImmediate();
    }
    response.end();
  });
}
