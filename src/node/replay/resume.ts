/* `--live-from`: which entries belong to the turns before the one that goes live, and which of them is next. */
import type { RecordedCall } from '../../middleware/replay/entry.js';
import type { RecordedLine } from '../../middleware/replay/file.js';
import type { CallLookup, Recording } from '../../middleware/replay/recording.js';

/** The lines of the calls that a tool has made, at any depth. */
export function linesWithin({ entry: tool }: RecordedLine, { lines }: Recording): RecordedLine[] {
  const calls = new Set([tool.call]);
  return lines.filter(
    ({ entry }) =>
      entry.run === tool.run && entry.within !== undefined && calls.has(entry.within) && calls.add(entry.call),
  );
}

/** A tool that had not ended when the live turn began runs again, and the earlier calls inside it are replayed. */
export function linesBefore(liveFrom: number, recording: Recording): Set<RecordedLine> {
  const isEarlier = ({ turn, afterTurn }: RecordedCall) => (turn ?? afterTurn ?? liveFrom) < liveFrom;
  const earlier = new Set(recording.lines.filter(({ entry }) => isEarlier(entry)));
  for (const line of earlier)
    if (line.entry.inside) for (const inner of linesWithin(line, recording)) earlier.delete(inner);
  return earlier;
}

/** Whether the app could read this entry's response for the call, even if its prompt or arguments differ. */
export function isSameKind({ entry }: RecordedLine, { request, stream }: CallLookup): boolean {
  const kindOf = (of: unknown) => {
    const { toolName, path } = of as { toolName?: string; path?: string };
    // A model's name may be part of the path.
    return `${toolName} ${path?.replace(/(?<=\/(?:models?|deployments)\/)[^/:]+/, '')}`;
  };
  return (entry.pieces !== undefined) === stream && kindOf(entry.request) === kindOf(request);
}
