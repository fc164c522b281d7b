/* Records or replays a whole run: the model calls, wrapped tools and MCP tool calls of all of its processes. */
import { copyFileSync } from 'node:fs';
import type { Call } from '../../call/call.js';
import { errorMessage } from '../../core/errors.js';
import { isSideOperation } from '../../core/subject.js';
import { PASS_THROUGH } from '../../middleware/common.js';
import type { PositionInRun, RecordedCall } from '../../middleware/replay/entry.js';
import { type RecordedLine, ReplayFile } from '../../middleware/replay/file.js';
import { describeDifferences, missError } from '../../middleware/replay/miss.js';
import { answerPlain, answerStream, type LookupResult } from '../../middleware/replay/playback.js';
import { Recorder } from '../../middleware/replay/recorder.js';
import { type CallLookup, Recording } from '../../middleware/replay/recording.js';
import { Secrets } from '../../middleware/replay/secrets.js';
import {
  type CallContext,
  callOf,
  emit,
  type NextFn,
  periodSoFar,
  type StreamNextFn,
  type Traits,
} from '../../protocol.js';
import { ATTRIBUTE } from '../../telemetry/names.js';
import type { ReplaySettings } from './check-settings.js';
import { answerData, requestData } from './plain-data.js';
import { isSameKind, linesBefore, linesWithin } from './resume.js';
import type { RunFolder } from './run-folder.js';
import { claimOf } from './unused.js';

const REMEDY = 'Record the run again with --record, or continue from an earlier turn with --live-from.';

export class RunReplay {
  readonly name = 'replay';
  readonly traits: Traits;
  readonly #folder: RunFolder;
  readonly #settings: ReplaySettings;
  readonly #target: ReplayFile | undefined;
  #source: { recording: Recording; earlier: Set<RecordedLine> | undefined } | undefined;
  /** The retries of a call are one turn. */
  readonly #places = new WeakMap<object, PositionInRun>();
  #process: number | undefined;
  /** The recorded processes whose entries this one has been given. */
  readonly #playedProcesses = new Set<number | undefined>();

  constructor(settings: ReplaySettings, folder: RunFolder) {
    this.#settings = settings;
    this.#folder = folder;
    this.#target = settings.record ? new ReplayFile(settings.record) : undefined;
    this.traits = { ...PASS_THROUGH, required: Boolean(settings.replay) && settings.liveFrom === undefined };
  }

  async process(ctx: CallContext, next: NextFn<CallContext, unknown>): Promise<unknown> {
    const found = this.#lookUp(ctx, false);
    return found ? answerPlain(ctx, next, found) : next(ctx);
  }

  async *stream(ctx: CallContext, next: StreamNextFn<CallContext, unknown>): AsyncIterable<unknown> {
    const found = this.#lookUp(ctx, true);
    return yield* found ? answerStream(ctx, next, found) : next(ctx);
  }

  /** Returns undefined for a call that is made live and not recorded. */
  #lookUp(ctx: CallContext, stream: boolean): LookupResult | undefined {
    ctx.signal?.throwIfAborted();
    const { record, replay } = this.#settings;
    const call = callOf(ctx).state;
    const tool = call.subject.kind === 'tool' ? call.subject.name : undefined;
    const identity = callOf(ctx).identity(ctx);
    const secrets = new Secrets(identity.credential, replay ?? record ?? '');
    const asked = { ...secrets.redactRequest(requestData(identity.request)), stream };
    const place = this.#placeOf(call);
    const head = { run: this.#folder.startedAt, ...place, period: periodSoFar(), request: asked.request };

    const line = replay ? this.#take(asked, place, tool) : undefined;
    if (line && replay) {
      secrets.noteReplayed(line.entry);
      this.#playedProcesses.add(line.entry.process);
      this.#folder.note({ type: 'replayed', tool });
      this.#skipInnerCalls(line, place);
      const { pieces, result, error, unfinished, inside } = line.entry;
      this.#save({ ...head, pieces, result, error, unfinished, inside });
      return { line, path: replay };
    }
    this.#folder.note({ type: 'live', tool });
    if (!record) return undefined;
    const noteLoss = (cause: unknown) => {
      const message = `A replay returns the result of ${tool ?? 'a model call'} as plain JSON. ${errorMessage(cause)}.`;
      this.#folder.note({ type: 'problem', message });
    };
    return new Recorder(
      ctx,
      identity.origin !== undefined,
      (answer, inside) => {
        this.#save({ ...head, ...secrets.redactAnswer(answer), inside });
        this.#folder.note({ type: 'recorded', tool, hasFailed: answer.error !== undefined });
        emit(ctx, 'spanchain.replay.recorded');
      },
      (value) => answerData(value, noteLoss),
    );
  }

  #placeOf(call: Call): PositionInRun {
    const isTurn = call.subject.kind === 'model' && !isSideOperation(call.subject.operation);
    let within: number | undefined;
    for (let tool = call.scope.tool as Call | undefined; tool && !within; tool = tool.scope.tool as Call | undefined) {
      within = this.#places.get(tool)?.call;
    }
    const turn = this.#places.get(call)?.turn ?? (isTurn ? this.#folder.next('turn') : undefined);
    // `show --transcript` uses this number, because the spans may start in a different order, as behind a rate limit.
    if (turn) call.telemetry.span?.setAttribute(ATTRIBUTE.turn, turn);
    this.#process ??= this.#folder.next('process');
    const place = { call: this.#folder.next('call'), process: this.#process, turn, within };
    this.#places.set(call, place);
    return place;
  }

  /** Throws if the call has no entry and may not be made live. */
  #take(asked: CallLookup, { turn }: PositionInRun, tool: string | undefined): RecordedLine | undefined {
    const { recording, earlier } = this.#open();
    const accept = (line: RecordedLine) => (earlier?.has(line) ?? true) && this.#folder.claim(claimOf(line));
    const line = recording.take(asked, { freshUuids: true, accept });
    if (line) return line;
    if (!earlier) throw this.#noted(missError(recording, asked, REMEDY));

    // Once the live turn has begun, a call that differs belongs to the new branch.
    if ((turn ?? this.#folder.count('turn')) >= (this.#settings.liveFrom as number)) return undefined;
    // Another process had another conversation, and its answers would make no sense in this one.
    const isOwn = ({ entry }: RecordedLine) =>
      this.#playedProcesses.size === 0 || this.#playedProcesses.has(entry.process);
    const next = [...earlier].find(
      (each) => isOwn(each) && isSameKind(each, asked) && accept(each) && recording.use(each),
    );
    const what = turn ? `turn ${turn}` : (tool ?? 'a model call');
    if (next) this.#folder.note({ type: 'differs', what, details: describeDifferences(recording, asked, next) });
    else if (turn) throw this.#noted(missError(recording, asked, `Go live from turn ${turn} or earlier.`));
    return next;
  }

  #open() {
    const { replay = '', liveFrom } = this.#settings;
    if (this.#source) return this.#source;
    const recording = new Recording(new ReplayFile(replay));
    this.#source = { recording, earlier: liveFrom === undefined ? undefined : linesBefore(liveFrom, recording) };
    return this.#source;
  }

  /** Notes the miss for the summary, because an SDK replaces the message with its own, such as "Connection error". */
  #noted(miss: Error): Error {
    this.#folder.note({ type: 'miss', message: miss.message });
    return miss;
  }

  /**
   * The calls inside a replayed tool keep their turns and are copied to the new recording, so that it can be resumed
   * there too.
   */
  #skipInnerCalls(tool: RecordedLine, place: PositionInRun): void {
    if (!tool.entry.inside) return;
    const calls = new Map([[tool.entry.call, place.call]]);
    const turns = new Map<number, number>();
    for (const line of linesWithin(tool, this.#open().recording)) {
      const { entry } = line;
      // Claim it, because a later call with the same request must get its own entry.
      this.#folder.claim(claimOf(line));
      calls.set(entry.call, this.#folder.next('call'));
      if (entry.turn && !turns.has(entry.turn)) turns.set(entry.turn, this.#folder.next('turn'));
      const moved = { call: calls.get(entry.call), turn: turns.get(entry.turn ?? 0), within: calls.get(entry.within) };
      this.#save({ ...entry, run: this.#folder.startedAt, process: place.process, ...moved });
    }
  }

  #save(entry: RecordedCall): void {
    const afterTurn = entry.turn ? undefined : this.#folder.count('turn');
    this.#target?.append({ ...entry, afterTurn }, () => this.#startsAnew());
  }

  #startsAnew(): boolean {
    if (!this.#folder.claim('emptied', false)) return false;
    if (this.#target?.exists) copyFileSync(this.#target.path, this.#folder.previousRecording);
    return true;
  }
}
