/* `SPANCHAIN_RECORD`, `SPANCHAIN_REPLAY` and `SPANCHAIN_LIVE_FROM` in the preload. */

import { copyFileSync, statSync } from 'node:fs';
import { attemptIn } from '../../call/call.js';
import { wholeRun } from '../../call/pipeline.js';
import type { Scope } from '../../call/scope.js';
import { guard } from '../../core/diagnostics.js';
import { writeToStderrFile } from '../../core/own-output.js';
import { isOnlyRequested, roleOf, toolOf } from '../../runs/model/span.js';
import { ATTRIBUTE } from '../../telemetry/names.js';
import { watchSpans } from '../sdk/watch-spans.js';
import { SETTINGS, type Settings } from '../settings/settings.js';
import { checkReplaySettings, type ReplaySettings } from './check-settings.js';
import { FOLDER_VARIABLE, type Note, RunFolder } from './run-folder.js';
import { RunReplay } from './run-replay.js';
import { replaySummary } from './summary.js';
import { hidesProcess, unusedCalls } from './unused.js';

/** Returns what to call once the SDK has started. */
export function startReplay(given: Settings): () => void {
  const joined = RunFolder.open(process.env[FOLDER_VARIABLE]);
  const { settings, folder } = joined ? { settings: given, folder: joined } : beginRun(given);
  if (!joined) {
    process.once('exit', () =>
      guard('summing up a replay', () => writeToStderrFile(`\n${endRun(folder, given).text}\n`)),
    );
  }
  wholeRun.middleware = new RunReplay(settings, folder);
  wholeRun.onBypass = (cause, scope) => noteBypass(cause, scope, settings, folder);
  return () => noteToolSpans(folder);
}

/**
 * Notes the bypass for the summary. The app may catch a stopped request's error, and a sent one is counted nowhere
 * else.
 */
function noteBypass(cause: string, scope: Scope, { replay, liveFrom }: ReplaySettings, folder: RunFolder): void {
  if (replay && liveFrom === undefined) {
    folder.note({ type: 'miss', message: `A request was stopped, since ${cause}.` });
    return;
  }
  // The enclosing call or tool is recorded, which covers this request.
  if (attemptIn(scope) || scope.tool) return;
  folder.note({ type: 'problem', message: `A request was sent that cannot be recorded or replayed, since ${cause}.` });
}

/** Tool spans from a framework's bridge or from inference reveal the tools that no middleware can intercept. */
function noteToolSpans(folder: RunFolder): void {
  const seen = new Set<string>();
  watchSpans({
    onEnd(span) {
      if (roleOf(span) !== 'tool' || isOnlyRequested(span) || span.attributes[ATTRIBUTE.source] === 'replay') return;
      const tool = toolOf(span);
      if (!seen.has(tool)) folder.note({ type: 'span', tool });
      seen.add(tool);
    },
  });
}

/** Sets the variables that let child processes join the run, whatever their working directory. */
export function beginRun(given: Settings): { settings: ReplaySettings; folder: RunFolder } {
  const settings = checkReplaySettings(given);
  const folder = RunFolder.create();
  process.env[FOLDER_VARIABLE] = folder.path;
  for (const key of ['record', 'replay'] as const) if (settings[key]) process.env[SETTINGS[key].name] = settings[key];
  return { settings, folder };
}

interface RunEnd {
  text: string;
  hasMisses: boolean;
  /** The run lacks the model calls of a process that a replayed tool would have started. */
  lacksProcess: boolean;
}

export function endRun(folder: RunFolder, settings: ReplaySettings): RunEnd {
  const { replay, liveFrom } = settings;
  let unused: Note[] = [];
  if (replay && liveFrom === undefined) {
    guard('looking for unused entries of a recording', () => {
      unused = unusedCalls(process.env[SETTINGS.replay.name] ?? replay, folder);
    });
  }
  const notes = [...folder.notes(), ...unused];
  const isRestored = guard('restoring a recording', () => restoreIfAllFailed(notes, folder)) ?? false;
  const turns = folder.count('turn');
  folder.remove();
  const text = replaySummary(notes, settings, { isRestored, turns }).join('\n');
  return { text, hasMisses: notes.some(({ type }) => type === 'miss'), lacksProcess: hidesProcess(notes) };
}

/** A run with a wrong or missing API key must not destroy the existing recording. */
function restoreIfAllFailed(notes: readonly Note[], folder: RunFolder): boolean {
  const failures = notes.flatMap((note) => (note.type === 'recorded' && note.tool === undefined ? note.hasFailed : []));
  const path = process.env[SETTINGS.record.name];
  const size = statSync(folder.previousRecording, { throwIfNoEntry: false })?.size;
  if (!path || !size || failures.length === 0 || failures.includes(false)) return false;
  copyFileSync(folder.previousRecording, path);
  return true;
}
