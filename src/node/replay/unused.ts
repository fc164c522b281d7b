/* The recorded calls that a replay neither used nor skipped. Their cost is missing from its totals. */
import { type RecordedLine, ReplayFile } from '../../middleware/replay/file.js';
import type { Note, RunFolder } from './run-folder.js';

/** The name under which a process claims a line. */
export const claimOf = ({ number }: RecordedLine) => `line-${number}`;

export function unusedCalls(path: string, folder: RunFolder): Note[] {
  const lines = new ReplayFile(path).read();
  const isUsed = (line: RecordedLine) => folder.isClaimed(claimOf(line));
  const played = new Set(lines.filter(isUsed).map(({ entry }) => entry.process));
  return lines
    .filter((line) => !isUsed(line))
    .map(({ entry }) => ({
      type: 'unused',
      tool: (entry.request as { toolName?: string } | null)?.toolName,
      wholeProcess: entry.process !== undefined && !played.has(entry.process),
    }));
}

/** Whether a replayed tool may have prevented the start of a process that made model calls in the recording. */
export function hidesProcess(notes: readonly Note[]): boolean {
  const hasReplayedTool = notes.some((note) => note.type === 'replayed' && note.tool !== undefined);
  return (
    hasReplayedTool && notes.some((note) => note.type === 'unused' && note.wholeProcess && note.tool === undefined)
  );
}
