import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';

/** Longer than any pause between a subject's turns, so that no subject pays for new connections. */
const KEEP_ALIVE_MILLISECONDS = 120_000;

/** Serves on loopback. `handle` gets each request with its whole body. */
export async function listen(handle) {
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MILLISECONDS }, async (request, response) =>
    handle(request, await buffer(request), response),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: `http://127.0.0.1:${server.address().port}`, close: () => server.close().closeAllConnections() };
}
