/* The recorded calls that a replay has neither answered nor passed over. Their cost is missing from its totals. */
import { type RecordedLine, ReplayFile } from '../../middleware/replay/file.js';
import type { Note, RunFolder } from './run-folder.js';

/** The name under which a process takes a line for itself. */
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

/** Whether a replayed tool may have kept a process from starting that had made model calls. */
export function hidesProcess(notes: readonly Note[]): boolean {
  const hasReplayedTool = notes.some((note) => note.type === 'replayed' && note.tool !== undefined);
  return (
    hasReplayedTool && notes.some((note) => note.type === 'unused' && note.wholeProcess && note.tool === undefined)
  );
}
