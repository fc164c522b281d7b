// An OTLP receiver that stalls, restarts and refuses requests. It is a separate process because it keeps every span's
// id.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

const HEALTHY_SECONDS = 20;
/** Longer than the exporter's timeout, so that the exporter resends what has in fact arrived. */
const STALL_SECONDS = 12;
const DOWN_SECONDS = 15;
/** In every this many span requests, one is refused and one is partly rejected. */
const FAULT_EVERY = 50;
const FILE = fileURLToPath(import.meta.url);

export async function startFaultyReceiver() {
  const child = fork(FILE, { execArgv: ['--max-old-space-size=512'] });
  const [url] = await once(child, 'message');
  const ask = async (message) => {
    child.send(message);
    return (await once(child, 'message'))[0];
  };
  return { url, recover: () => ask('recover'), stop: () => ask('books').finally(() => child.disconnect()) };
}

if (process.argv[1] === FILE) {
  const books = { received: 0, turnedAway: 0, duplicates: 0, stalls: 0, restarts: 0 };
  const tokens = { onSpans: 0, inMetrics: 0 };
  const events = {};
  const seen = new Set();
  let requests = 0;
  let stall;

  // An abandoned or broken stream has estimated tokens, which the provider has not reported.
  const isEstimated = (attributes) => attributes.some(({ key }) => key === 'spanchain.usage.estimated');

  const takeSpans = (spans) => {
    if (seen.has(spans[0].spanId)) {
      books.duplicates += spans.length;
      return [200, {}];
    }
    for (const { spanId, attributes, events: happened } of spans) {
      seen.add(spanId);
      for (const { key, value } of isEstimated(attributes) ? [] : attributes) {
        if (/^gen_ai\.usage\.(in|out)put_tokens$/.test(key)) tokens.onSpans += Number(value.intValue);
      }
      for (const name of happened.map((event) => event.name.replace('spanchain.', ''))) {
        events[name] = (events[name] ?? 0) + 1;
      }
    }
    const turn = stall ? undefined : ++requests % FAULT_EVERY;
    const rejectedSpans = { 3: spans.length, 6: Math.ceil(spans.length / 10) }[turn] ?? 0;
    books.turnedAway += rejectedSpans;
    books.received += spans.length - rejectedSpans;
    return turn === 3 ? [400, {}] : [200, turn === 6 ? { partialSuccess: { rejectedSpans } } : {}];
  };

  const takeMetrics = (metrics) => {
    const points = metrics.find(({ name }) => name === 'spanchain.tokens')?.sum.dataPoints ?? [];
    const total = points
      .filter(({ attributes }) => !isEstimated(attributes))
      .reduce((sum, { asInt, asDouble }) => sum + Number(asInt ?? asDouble), 0);
    tokens.inMetrics = Math.max(tokens.inMetrics, total);
    return [200, {}];
  };

  const server = createServer(async (request, response) => {
    const body = await json(request).catch(() => undefined);
    if (!body) return;
    const [status, answer] = body.resourceSpans
      ? takeSpans(body.resourceSpans.flatMap(({ scopeSpans }) => scopeSpans.flatMap(({ spans }) => spans)))
      : takeMetrics(body.resourceMetrics.flatMap(({ scopeMetrics }) => scopeMetrics.flatMap(({ metrics }) => metrics)));
    if (stall) await stall;
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(answer));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();

  const recovery = new AbortController();
  const pause = (seconds) => sleep(seconds * 1000, true, { signal: recovery.signal }).catch(() => false);
  const misbehave = async () => {
    while (await pause(HEALTHY_SECONDS)) {
      books.stalls++;
      stall = pause(STALL_SECONDS);
      await stall;
      stall = undefined;
      if (!(await pause(HEALTHY_SECONDS))) return;
      books.restarts++;
      server.close().closeAllConnections();
      await pause(DOWN_SECONDS);
      await once(server.listen(port, '127.0.0.1'), 'listening');
    }
  };
  const misbehaving = misbehave();

  process.on('disconnect', () => process.exit());
  process.on('message', async (message) => {
    recovery.abort();
    await misbehaving;
    process.send(message === 'books' ? { ...books, tokens, events } : 'recovered');
  });
  process.send(`http://127.0.0.1:${port}`);
}
