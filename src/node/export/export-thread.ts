import {
  MessageChannel,
  type MessagePort,
  receiveMessageOnPort,
  Worker,
  type WorkerOptions,
} from 'node:worker_threads';
import type { Signal } from '../settings/settings.js';
import type { Batch } from './batching/batch.js';
import { type OtlpEndpoint, reasonOf } from './endpoint.js';
import {
  type Drain,
  type MessageFromThread,
  type MessageToThread,
  type Notice,
  sharedCounters,
  type ThreadData,
} from './messages.js';

/**
 * A blocked app cannot receive the thread's error event, so it assumes that the thread is dead after this long without
 * a heartbeat. On a busy machine, loading the gRPC exporter alone can take 10 s.
 */
const DEAD_AFTER_SECONDS = 30;

/**
 * Runs the outboxes in a separate thread. There they can send while the app is busy or is blocking at exit, their
 * retries cannot keep the process alive, and the app's HTTP instrumentation cannot trace them.
 */
export class ExportThread {
  readonly #options: WorkerOptions;
  readonly #data: Omit<ThreadData, 'port'>;
  readonly #notify: (notice: Notice) => void;
  readonly #waiting = new Map<number, () => void>();
  #port?: MessagePort;
  #causeOfDeath?: string;
  #drains = 0;

  constructor(endpoints: OtlpEndpoint[], retrySeconds: number, notify: (notice: Notice) => void, env = process.env) {
    this.#options = {
      // The thread runs without the app's preloads, which include spanchain itself.
      execArgv: [],
      env: { ...env, NODE_OPTIONS: '' },
      // Otherwise Node pipes these into the app's streams, and a piped-into stream throws when its reader closes.
      stdout: true,
      stderr: true,
    };
    this.#data = { endpoints, retrySeconds, counters: sharedCounters() };
    this.#notify = notify;
  }

  /** A process that records nothing never pays for the thread. */
  start(): void {
    if (this.#port || this.#causeOfDeath) return;
    const { port1, port2 } = new MessageChannel();
    const workerData: ThreadData = { ...this.#data, port: port2 };
    try {
      new Worker(new URL('./thread/worker.js', import.meta.url), {
        ...this.#options,
        workerData,
        transferList: [port2],
      })
        .on('error', (error) => this.#die(reasonOf(error)))
        .unref();
      this.#port = port1.on('message', (reply) => this.#receive(reply));
      this.#port.unref();
    } catch (error) {
      this.#die(reasonOf(error));
    }
  }

  /** What has been handed over, but not yet delivered or dropped. */
  queued(signal: Signal): { bytes: number; items: number } {
    const { bytes, items } = this.#data.counters.queued[signal];
    return { bytes: Atomics.load(bytes, 0), items: Atomics.load(items, 0) };
  }

  send(batch: Batch): void {
    this.start();
    const { bytes, items } = this.#data.counters.queued[batch.signal];
    Atomics.add(bytes, 0, batch.data.length);
    Atomics.add(items, 0, batch.count);
    if (this.#causeOfDeath) this.#loseQueued(batch.signal, this.#causeOfDeath);
    else this.#port?.postMessage({ type: 'batch', ...batch } satisfies MessageToThread);
  }

  /** Resolves when everything queued has been delivered, or the collector has stopped responding. */
  async drain(drain: Drain): Promise<void> {
    const id = this.#requestDrain(drain);
    if (id === undefined) return this.#receiveAll();
    this.#port?.ref();
    await new Promise<void>((resolve) => this.#waiting.set(id, resolve));
  }

  /** Like `drain`, but it blocks. */
  drainNow(drain: Drain): void {
    const id = this.#requestDrain(drain) ?? 0;
    const { drained, heartbeat } = this.#data.counters;
    let silentSeconds = 0;
    for (let seen = Atomics.load(drained, 0); seen < id; seen = Atomics.load(drained, 0)) {
      const beats = Atomics.load(heartbeat, 0);
      Atomics.wait(drained, 0, seen, 1000);
      silentSeconds = Atomics.load(heartbeat, 0) === beats ? silentSeconds + 1 : 0;
      if (silentSeconds < DEAD_AFTER_SECONDS) continue;
      this.#die(`no heartbeat for ${DEAD_AFTER_SECONDS} s`);
      return;
    }
    this.#receiveAll();
  }

  #requestDrain(drain: Drain): number | undefined {
    if (!this.#port || this.#data.endpoints.every(({ signal }) => this.queued(signal).bytes === 0)) return undefined;
    this.#port.postMessage({ type: 'drain', id: ++this.#drains, ...drain } satisfies MessageToThread);
    return this.#drains;
  }

  #receiveAll(): void {
    const next = () => this.#port && receiveMessageOnPort(this.#port);
    for (let reply = next(); reply; reply = next()) this.#receive(reply.message);
  }

  #receive(reply: MessageFromThread): void {
    if (reply.type === 'drained') this.#release(reply.id);
    else this.#notify(reply);
  }

  #release(id: number): void {
    this.#waiting.get(id)?.();
    this.#waiting.delete(id);
    if (this.#waiting.size === 0) this.#port?.unref();
  }

  #die(reason: string): void {
    this.#receiveAll();
    for (const id of this.#waiting.keys()) this.#release(id);
    this.#causeOfDeath = reason;
    this.#port = undefined;
    for (const { signal } of this.#data.endpoints) this.#loseQueued(signal, reason);
  }

  #loseQueued(signal: Signal, reason: string): void {
    const { bytes, items } = this.#data.counters.queued[signal];
    Atomics.store(bytes, 0, 0);
    this.#notify({ type: 'failed', signal, cause: 'thread', reason, lost: Atomics.exchange(items, 0, 0) });
  }
}
