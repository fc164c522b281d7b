import { compareLabels, parseRange, type TurnRange } from '../runs/transcript/listing/labels.js';
import { UsageError } from './command.js';

export const TRANSCRIPT_HELP = `Reading the messages:
  --transcript      Print each message once, with the turns numbered
  --turn <turns>    Show only what is new in a turn or a range: 14, 10-20 or 10-
  --grep <text>     Print the turn and location of each match, ignoring case
  --prompt          Show a turn's whole prompt, not only what is new
  --message <name>  Print one message of one turn: 5, answer, tools or run1
  --offset <n>      Skip this many messages, matches or characters of a message
  --all             Do not truncate the output`;

export const TRANSCRIPT_FLAGS = {
  transcript: { type: 'boolean' },
  turn: { type: 'string' },
  grep: { type: 'string' },
  prompt: { type: 'boolean' },
  message: { type: 'string' },
  offset: { type: 'string' },
  all: { type: 'boolean' },
} as const;

export interface TranscriptOptions {
  range: TurnRange | undefined;
  grep: string | undefined;
  prompt: boolean;
  message: string | undefined;
  offset: number;
  all: boolean;
  trace: string | undefined;
  json: boolean;
}

type Flags = Partial<Record<'turn' | 'grep' | 'message' | 'offset', string>> & Record<string, unknown>;

/** Undefined if no flag asks for the transcript. */
export function transcriptOptions(flags: Flags, trace: string | undefined): TranscriptOptions | undefined {
  const firstOf = (...names: string[]) => names.find((name) => flags[name] !== undefined);
  const asked = firstOf('transcript', 'turn', 'grep');
  const needsOneTurn = firstOf('prompt', 'message');
  const { turn, grep, message, offset = '0' } = flags;
  const range = turn === undefined ? undefined : parseRange(turn);
  if (turn !== undefined && !range) {
    throw new UsageError(`--turn must be a turn or a range, such as 14, 10-20 or 10-, but is '${turn}'`);
  }
  if (needsOneTurn && !(range && compareLabels(range.from, range.to) === 0)) {
    throw new UsageError(`--${needsOneTurn} needs one turn, as in --turn 14`);
  }
  if (!asked) {
    const alone = firstOf('offset', 'all');
    if (alone) throw new UsageError(`--${alone} needs --transcript, --turn or --grep`);
    return undefined;
  }
  const otherView = firstOf('summary', 'html', 'by', 'as', 'csv');
  if (otherView) throw new UsageError(`--${otherView} cannot be used with --${asked}`);
  const withMessage = message !== undefined && firstOf('prompt', 'grep');
  if (withMessage) throw new UsageError(`--${withMessage} cannot be used with --message`);
  if (grep === '') throw new UsageError('--grep needs the text to look for');
  if (!/^\d{1,15}$/.test(offset))
    throw new UsageError(`--offset must be a whole number, 0 or more, but is '${offset}'`);
  const [prompt, all, json] = [flags.prompt === true, flags.all === true, flags.json === true];
  return { range, grep, prompt, message, offset: Number(offset), all, trace, json };
}
