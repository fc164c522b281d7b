import { counted } from '../format.js';
import type { Ending, RunRecord } from './records.js';

/** A command, a process or a thread that wrote to the file. */
interface Writer {
  /** Undefined if its first record is missing. */
  kind?: 'command' | 'process' | 'thread';
  parent?: Writer;
  /** Whether it, or any process or thread that it started, made a call. */
  worked?: boolean;
  busy?: boolean;
  /** Whether it is a server, or started one. */
  served?: boolean;
  ending?: Ending;
  /** Its process id, while the live viewer believes that the process is running. */
  runningAs?: number;
  /** Whether a later start of the app has taken its place. */
  replaced?: boolean;
}

/** The signals with which people and tools ask a program to stop, and the exit codes that stand for them. */
const STOP_SIGNALS = new Set<unknown>(['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGUSR2']);
const STOP_CODES = new Set<unknown>([130, 143]);

const NAMES = { command: 'the command', process: 'a process', thread: 'a worker thread' };

/** Works out from a file's records whether the run finished, and what was switched off. */
export class RunLog {
  readonly switchedOff = new Set<string>();
  readonly #writers = new Map<string | undefined, Writer>();
  readonly #isLive: boolean;
  #command: Writer | undefined;

  /**
   * In a `live` log, a process with no end record counts as running until `markGone`. Otherwise it counts as killed.
   */
  constructor({ live = false } = {}) {
    this.#isLive = live;
  }

  /** True for a file from another tool, or from a version of spanchain that wrote no records. */
  get isEmpty(): boolean {
    return this.#writers.size === 0;
  }

  /** How many of spanchain's spans the file should have at least. */
  get spansWritten(): number {
    return [...this.#writers.values()].reduce((sum, { ending }) => sum + (ending?.spans ?? 0), 0);
  }

  add(record: RunRecord): void {
    const known = this.#writers.get(record.id);
    const writer = known ?? {};
    if (record.type === 'start') {
      writer.kind = record.kind;
      if (this.#isLive) writer.runningAs = record.pid;
      // Only an earlier writer can be a parent, so parents never form a cycle.
      if (!known) writer.parent = this.#writers.get(record.parent) ?? this.#command;
      if (record.kind === 'command') this.#command = writer;
    } else if (record.type === 'off') {
      this.switchedOff.add(record.feature);
    } else if (record.type === 'busy' || record.type === 'idle') {
      writer.busy = record.type === 'busy';
      markWithParents(writer, 'worked');
    } else if (record.type === 'end') {
      writer.ending = record;
      writer.runningAs = undefined;
      if (record.server) markWithParents(writer, 'served');
      if (writer === this.#command) this.#command = undefined;
    }
    this.#writers.set(record.id, writer);
  }

  runningWriters(): { id: string; pid: number }[] {
    return [...this.#writers].flatMap(([id, { runningAs: pid }]) => (id && pid ? { id, pid } : []));
  }

  markGone(ids: readonly string[]): void {
    for (const writer of ids.flatMap((id) => this.#writers.get(id) ?? [])) writer.runningAs = undefined;
  }

  /** Ignores how earlier processes ended, once the app has restarted. */
  forgetEnded(): void {
    for (const writer of this.#writers.values()) writer.replaced ||= !writer.runningAs;
  }

  /** Why the run did not finish, if it did not. A process's reason is preferred, because the command only relays it. */
  interruption(readerId: string | undefined): string | undefined {
    // Where the preload is set for a whole CI job, the reader and the scripts around it are in the file too.
    const reading = new Set<Writer>();
    for (let each = this.#writers.get(readerId); each; each = each.parent) {
      if (!each.ending && each.busy === undefined) reading.add(each);
    }
    const failed = [...this.#writers.values()].filter(
      (writer) => !reading.has(writer) && !writer.runningAs && !writer.replaced && interruptionOf(writer),
    );
    const first = failed.find(({ kind }) => kind !== 'command') ?? failed[0];
    return first && interruptionOf(first);
  }
}

function markWithParents(writer: Writer, mark: 'worked' | 'served'): void {
  for (let each: Writer | undefined = writer; each && !each[mark]; each = each.parent) each[mark] = true;
}

function interruptionOf({ kind, parent, worked, busy, served, ending }: Writer): string | undefined {
  if (!kind) return 'the start of the file is missing';
  const isStartedByApp = parent !== undefined && parent.kind !== 'command';
  // A script that a tool runs may fail or be killed without affecting the run. Node's module hooks thread, which tsx
  // uses, loads the preload before its process does, and never reports an end.
  if ((isStartedByApp || kind === 'thread') && !worked) return undefined;

  const who = NAMES[kind] ?? NAMES.process;
  if (!ending) {
    if (kind === 'thread' && isStartedByApp) return busy ? `${who} was terminated during a call` : undefined;
    return `${who} was killed, is still running, or could not write to the file`;
  }

  const { exitCode = 0, signal, uncaught, openSpans, openRequests } = ending;
  if (uncaught) return `${who} ended with an uncaught error`;
  const how = signal ? `${who} was stopped by ${signal}` : `${who} exited with code ${exitCode}`;
  if (openSpans) return `${how} with ${counted(openSpans, 'span')} still open`;
  if (!STOP_SIGNALS.has(signal) && !STOP_CODES.has(exitCode)) return signal || exitCode !== 0 ? how : undefined;
  if (openRequests) return `${how} with ${counted(openRequests, 'request')} still open`;
  // A server has no other way to end, and a pool stops its idle workers like this.
  return served || isStartedByApp ? undefined : how;
}
