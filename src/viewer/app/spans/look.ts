import { duration } from '../../../runs/format.js';
import type { PageSpan } from '../../../runs/page/data.js';
import { classes, dotted } from '../ui/format.js';

/** Drops the operation from a name such as `execute_tool get_weather`, since the row's colour shows it. */
export const shortName = ({ name, kind }: PageSpan): string =>
  kind === 'other' || kind === 'chain' ? name : name.replace(/^(invoke_agent|execute_tool|chat|generate_content) /, '');

export const lookOf = ({ failed, failedAttempt, kind, running }: PageSpan): string =>
  classes(kind, (failed || failedAttempt) && 'failed', running && 'running');

export const figuresText = ({ running, seconds, tokens, cost, score }: PageSpan): string =>
  running
    ? 'running'
    : dotted(duration(seconds), tokens && `${tokens} tokens`, cost === 'unknown' ? 'cost unknown' : cost, score);
