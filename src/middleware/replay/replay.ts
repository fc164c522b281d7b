import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { AnyContext, CallContext, NextFn, StreamNextFn, Traits } from '../../protocol.js';
import { callOf, check, emit, errorMessage, periodSoFar } from '../../protocol.js';
import { type KeyFn, targetOf } from '../cache/key.js';
import { PASS_THROUGH } from '../common.js';
import { type Json, toCanonical } from '../storable.js';
import { ReplayError, ReplayFile } from './file.js';
import { missError } from './miss.js';
import { answerPlain, answerStream, type LookupResult } from './playback.js';
import { Recorder } from './recorder.js';
import { Recording } from './recording.js';
import { Secrets } from './secrets.js';

const MODES: readonly ReplayMode[] = ['auto', 'record', 'replay'];

export type ReplayMode = 'auto' | 'record' | 'replay';

export interface ReplayOptions {
  /** A JSON Lines file. The file and its folder are created when the first call is recorded. */
  path: string | URL;
  /**
   * `replay` answers only from the file. `record` makes every call, and replaces the file's entry for it. `auto`
   * answers from the file if it can, and otherwise makes the call and records it. Default: `auto`.
   */
  mode?: ReplayMode;
  /** Returns the key to match calls by, or undefined to match the whole request. The model or tool must still match. */
  key?: KeyFn;
}

const OWNER = 'ReplayMiddleware';
const REMEDY = "Record the call with mode 'auto' or 'record'.";

/**
 * Records model calls and tool calls to a file, and answers them from it. Put it last, where it stands in for the
 * provider and the other middleware runs as it would live.
 *
 * @example
 * new ReplayMiddleware({ path: 'test/weather.jsonl', mode: process.env.CI ? 'replay' : 'auto' });
 */
export class ReplayMiddleware {
  readonly name: string = 'replay';
  readonly traits: Traits;
  readonly mode: ReplayMode;
  readonly #file: ReplayFile;
  readonly #key: KeyFn | undefined;
  readonly #run = new Date().toISOString();
  /** The file as it was at the first call. */
  #recording: Recording | undefined;
  #calls = 0;

  constructor(options: ReplayOptions) {
    const { path, mode = 'auto', key } = check.knownOptions(OWNER, options, ['path', 'mode', 'key']);
    const isUrl = path instanceof URL || check.nonBlank(`${OWNER}: path`, path).startsWith('file:');
    this.#file = new ReplayFile(isUrl ? fileURLToPath(path) : resolve(path));
    this.mode = check.oneOf(`${OWNER}: mode`, mode, MODES);
    this.traits = { ...PASS_THROUGH, declaredBy: ReplayMiddleware, required: this.mode === 'replay' };
    this.#key = check.optional(check.callable, `${OWNER}: key`, key);
  }

  async process<Context extends CallContext, Result>(ctx: Context, next: NextFn<Context, Result>): Promise<Result> {
    return answerPlain(ctx, next, this.#lookUp(ctx, false));
  }

  async *stream<Context extends CallContext, Event>(
    ctx: Context,
    next: StreamNextFn<Context, Event>,
  ): AsyncIterable<Event> {
    return yield* answerStream(ctx, next, this.#lookUp(ctx, true));
  }

  /** Returns the line that answers the call, or a recorder for it. */
  #lookUp(ctx: CallContext, stream: boolean): LookupResult {
    ctx.signal?.throwIfAborted();
    this.#recording ??= new Recording(this.#file);
    const recording = this.#recording;
    const { path } = this.#file;
    const identity = callOf(ctx).identity(ctx);
    const secrets = new Secrets(identity.credential, path);
    const asked = { ...secrets.redactRequest(this.#requestOf(ctx, identity.request)), stream };
    const call = ++this.#calls;

    // In `auto` mode, an unknown UUID may identify something else (say, another order), so it must match exactly.
    const line = this.mode === 'record' ? undefined : recording.take(asked, { freshUuids: this.mode === 'replay' });
    if (line) {
      secrets.noteReplayed(line.entry);
      return { line, path };
    }
    if (this.mode === 'replay') throw missError(recording, asked, REMEDY);

    const period = periodSoFar();
    return new Recorder(ctx, identity.origin !== undefined, (answer, inside) => {
      const old =
        this.mode === 'record' ? [...recording.fitting(asked, false)].filter((each) => recording.use(each)) : [];
      const replaces = old.length > 0 ? old.map(({ id }) => id) : undefined;
      this.#file.append({
        run: this.#run,
        call,
        period,
        request: asked.request,
        ...secrets.redactAnswer(answer),
        inside,
        replaces,
      });
      if (replaces && recording.unused.length === 0) this.#file.tidy();
      emit(ctx, 'spanchain.replay.recorded');
    });
  }

  /** Leaves out the origin, because a local server's port differs from run to run. */
  #requestOf(ctx: CallContext, whole: unknown): Json {
    const chosen = this.#key?.(ctx as AnyContext);
    try {
      return toCanonical(chosen === undefined ? whole : { key: chosen, of: targetOf(ctx, whole) });
    } catch (error) {
      const remedy = 'Give it a `key` function that picks plain data out of the call.';
      throw new ReplayError(`${OWNER} cannot build a key for this call: ${errorMessage(error)}. ${remedy}`);
    }
  }
}
