/* The entry point of the export thread. It only connects the outboxes to the app's thread. */

import { workerData } from 'node:worker_threads';
import { writeToStderrFile } from '../../../core/own-output.js';
import { readExporterLog } from '../../otel-internals/exporter-log.js';
import type { MessageFromThread, MessageToThread, ThreadData } from '../messages.js';
import { otlpExporter } from './exporter.js';
import { Outbox } from './outbox.js';

const HEARTBEAT_MILLISECONDS = 500;

const { port, endpoints, retrySeconds, counters } = workerData as ThreadData;
const notify = (reply: MessageFromThread) => port.postMessage(reply);
const beat = () => Atomics.add(counters.heartbeat, 0, 1);

beat();
// Nobody reads this thread's streams. What gRPC or Node prints here goes straight to the process's stderr.
for (const stream of [process.stdout, process.stderr]) stream.write = writeToStderrFile;
readExporterLog((level, text) => notify({ type: 'log', level, text }));

const outboxes = new Map(
  endpoints.map((endpoint) => {
    const { bytes, items } = counters.queued[endpoint.signal];
    const outbox = new Outbox({
      endpoint,
      send: otlpExporter(endpoint),
      retrySeconds,
      notify,
      onSettled({ data, count }) {
        Atomics.sub(items, 0, count);
        Atomics.sub(bytes, 0, data.length);
      },
    });
    return [endpoint.signal, outbox];
  }),
);

port.on('message', async (request: MessageToThread) => {
  beat();
  if (request.type === 'batch') return outboxes.get(request.signal)?.add(request);

  const heartbeat = setInterval(beat, HEARTBEAT_MILLISECONDS);
  await Promise.all([...outboxes.values()].map((outbox) => outbox.drain(request)));
  clearInterval(heartbeat);
  notify({ type: 'drained', id: request.id });
  Atomics.store(counters.drained, 0, Math.max(request.id, Atomics.load(counters.drained, 0)));
  Atomics.notify(counters.drained, 0);
});
