/* The changes of the prompts as the lines of a diff, for the terminal and for Markdown. */
import { whole } from '../../format.js';
import type { ToolLine } from '../tables.js';
import type { PartChange } from './changes.js';
import type { PromptDiff } from './compare.js';

/** `!` names a change, and the lines of its text follow. */
export interface PromptLine {
  mark: ToolLine['mark'] | '!';
  text: string;
}

/** These keep a comment within the size that GitHub allows. */
const LIMITS = { lines: 150, linesOfText: 30 };
const PROMPT_NOTES = { changed: '', added: ', a new prompt', removed: ', a prompt that is no longer sent' };

const tokens = (count: number) => `~${count > 0 ? '+' : ''}${whole(count)} tokens a call`;

export const partLabel = ({ part, name }: PartChange): string =>
  part === 'system' ? 'system prompt' : name ? `${part} ${name}` : part;

export function promptLines(diffs: readonly PromptDiff[]): PromptLine[] {
  const all = diffs.flatMap(({ agent, prompt, changes }): PromptLine[] => {
    const counts = changes.flatMap(({ estimatedTokens }) => estimatedTokens ?? []);
    const total = counts.length > 1 ? ` (${tokens(counts.reduce((sum, count) => sum + count))})` : '';
    return [{ mark: '@', text: `${agent ?? 'no agent'}${PROMPT_NOTES[prompt]}${total}` }, ...changes.flatMap(linesOf)];
  });
  // Changed text is left out first, so that as many changes as possible are named.
  let room = LIMITS.lines - all.filter(isName).length;
  const shown = all.filter((line) => isName(line) || room-- > 0).slice(0, LIMITS.lines);
  return [...shown, ...moreLine(all.length - shown.length)];
}

const isName = ({ mark }: PromptLine) => mark === '@' || mark === '!';

const moreLine = (count: number): PromptLine[] =>
  count > 0 ? [{ mark: ' ', text: `… and ${whole(count)} more, which --json lists` }] : [];

function linesOf(each: PartChange): PromptLine[] {
  const { change, fields, before, after, estimatedTokens, diff } = each;
  const values = (before ?? after) === undefined ? undefined : `${before ?? 'not set'} → ${after ?? 'not set'}`;
  const what = values ?? (fields ? `${fields.join(' and ')} changed` : change);
  const size = estimatedTokens === undefined ? '' : ` (${tokens(estimatedTokens)})`;
  const text = (diff ?? []).map((line) => ({ mark: line[0] as PromptLine['mark'], text: line.slice(1) }));
  if (diff?.length === 0 && change === 'changed') {
    text.push({ mark: ' ', text: '(the change is in text that was redacted or cut)' });
  }
  return [
    { mark: '!', text: `${partLabel(each)}: ${what}${size}` },
    ...text.slice(0, LIMITS.linesOfText),
    ...moreLine(text.length - LIMITS.linesOfText),
  ];
}
