import { randomUUID } from 'node:crypto';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import {
  BroadcastChannel,
  type MessagePort,
  receiveMessageOnPort,
  setEnvironmentData,
  type Worker,
} from 'node:worker_threads';
import { guard } from '../../core/diagnostics.js';
import { type Destination, ExportQueue } from '../export/export-queue.js';
import { LossReport } from '../export/loss-report.js';
import { sharedCounter } from '../export/messages.js';
import { type Envelope, FLUSH, INVITATION_KEY, type Introduction, type Invitation } from './messages.js';
import { type Outputs, WorkerReceiver } from './worker-receiver.js';

/** Node publishes here from a Worker's constructor, after it has copied the environment data for that worker. */
const WORKER_CREATED = 'worker_threads';
/** The variables that OpenTelemetry's exporters and gRPC read. */
const EXPORTER_VARIABLE = /^(OTEL_EXPORTER_|GRPC_)|_proxy$/i;

/** The channel of one worker of the main thread. The workers that it starts in turn use the same one. */
interface Inbox {
  invitation: Invitation;
  channel: BroadcastChannel;
  /** By thread id. */
  receivers: Map<number, WorkerReceiver>;
}

/** The main thread's side: it takes the telemetry of every worker thread that is started from now on. */
export class WorkerHost {
  readonly #outputs: Outputs;
  readonly #savePath: string | undefined;
  readonly #inboxes = new Set<Inbox>();
  readonly #ownQueue: ExportQueue | undefined;
  /** For workers whose `OTEL_*` variables differ from the main thread's. */
  readonly #otherQueues: ExportQueue[] = [];
  #nextInbox: Inbox;

  constructor(ownQueue: ExportQueue | undefined, outputs: Outputs, savePath: string | undefined) {
    this.#ownQueue = ownQueue;
    this.#outputs = outputs;
    this.#savePath = savePath;
    this.#nextInbox = this.#invite();
    subscribe(WORKER_CREATED, this.#onWorker);
  }

  /** Queues all that the workers have posted. */
  flush(): void {
    for (const inbox of this.#inboxes) {
      this.#readPosted(inbox);
      for (const receiver of inbox.receivers.values()) receiver.flush();
    }
  }

  /** Also ends the workers' open spans. Anything that they record later is ignored. */
  close(): void {
    unsubscribe(WORKER_CREATED, this.#onWorker);
    setEnvironmentData(INVITATION_KEY, undefined as never);
    for (const inbox of this.#inboxes) this.#close(inbox);
  }

  /** Drains the queues that are not the main thread's own. */
  async drain({ final }: { final: boolean }): Promise<void> {
    await Promise.all(this.#otherQueues.map((queue) => queue.drain({ final })));
    for (const { report } of this.#otherQueues) {
      if (final) report.finish();
      else report.say();
    }
  }

  drainNow(): void {
    for (const queue of this.#otherQueues) {
      queue.drainNow();
      queue.report.finish();
    }
  }

  readonly #onWorker = (message: unknown) =>
    guard('following a worker thread', () => {
      const inbox = this.#nextInbox;
      this.#nextInbox = this.#invite();
      // First in line, so that a listener of the app that flushes or exits finds the worker's telemetry queued.
      (message as { worker: Worker }).worker.prependOnceListener('exit', () => this.#close(inbox));
    });

  /** The channel is open before its worker exists, so that it misses no message. */
  #invite(): Inbox {
    const invitation: Invitation = {
      channel: `spanchain:${randomUUID()}`,
      draws: this.#outputs.printer !== undefined,
      savePath: this.#savePath,
      unreadBytes: sharedCounter(),
      closed: sharedCounter(),
    };
    const inbox: Inbox = { invitation, channel: new BroadcastChannel(invitation.channel), receivers: new Map() };
    inbox.channel.onmessage = (event) => this.#receive(inbox, (event as { data: Envelope }).data);
    inbox.channel.unref();
    this.#inboxes.add(inbox);
    setEnvironmentData(INVITATION_KEY, invitation);
    return inbox;
  }

  #close(inbox: Inbox): void {
    if (!this.#inboxes.delete(inbox)) return;
    Atomics.store(inbox.invitation.closed, 0, 1);
    this.#readPosted(inbox, Number.POSITIVE_INFINITY);
    inbox.channel.close();
    for (const receiver of inbox.receivers.values()) guard("ending a worker thread's spans", () => receiver.finish());
  }

  /** By default it reads only as much as is there now, since a running worker may post faster than we read. */
  #readPosted(inbox: Inbox, mostBytes = Atomics.load(inbox.invitation.unreadBytes, 0)): void {
    for (let bytes = 0; bytes < mostBytes; ) {
      const envelope = receiveMessageOnPort(inbox.channel as unknown as MessagePort)?.message as Envelope | undefined;
      if (!envelope) return;
      bytes += envelope.bytes;
      this.#receive(inbox, envelope);
    }
  }

  #receive({ invitation, receivers }: Inbox, message: Envelope): void {
    guard("reading a worker thread's telemetry", () => {
      Atomics.sub(invitation.unreadBytes, 0, message.bytes);
      const receiver = receivers.get(message.threadId);
      switch (message.type) {
        case 'introduction':
          return receivers.set(message.threadId, new WorkerReceiver(message, this.#queueFor(message), this.#outputs));
        case 'span':
          return receiver?.addSpan(message);
        case 'metrics':
          return receiver?.addMetrics(message.reading, message.due);
        case 'flush':
          Atomics.store(message.state, 0, FLUSH.started);
          return receiver?.deliver().finally(() => Atomics.store(message.state, 0, FLUSH.done));
      }
    });
  }

  #queueFor({ destination }: Introduction): ExportQueue | undefined {
    if (!destination?.endpoints.length) return undefined;
    const key = keyOf(destination);
    const found = [this.#ownQueue, ...this.#otherQueues].find((queue) => queue && keyOf(queue.destination) === key);
    if (found) return found;
    const queue = new ExportQueue(
      destination,
      new LossReport(destination.endpoints, () => destination.expectsCollector),
    );
    this.#otherQueues.push(queue);
    return queue;
  }
}

/** Destinations with the same key can share an export thread. */
function keyOf({ endpoints, limits, env }: Destination): string {
  const variables = Object.entries(env).filter(([name]) => EXPORTER_VARIABLE.test(name));
  return JSON.stringify([endpoints, limits, variables.sort()]);
}
