import { printable } from '../../core/util/text.js';
import { counted } from '../../runs/format.js';
import type { ReplaySettings } from './check-settings.js';
import type { Note } from './run-folder.js';

const MAX_LISTED = 5;

/** What was recorded, replayed and made live, for the end of a run. */
export function replaySummary(
  notes: readonly Note[],
  { record, replay, liveFrom }: ReplaySettings,
  { isRestored, turns }: { isRestored: boolean; turns: number },
): string[] {
  const of = <Type extends Note['type']>(type: Type) =>
    notes.filter((note) => note.type === type) as (Note & { type: Type })[];
  const calls = (type: 'replayed' | 'live' | 'recorded' | 'unused') => {
    const tools = of(type).filter(({ tool }) => tool !== undefined).length;
    return `${counted(of(type).length - tools, 'model request')} and ${counted(tools, 'tool call')}`;
  };
  const toolsOf = (type: 'replayed' | 'live' | 'span') => new Set(of(type).flatMap(({ tool }) => tool ?? []));
  const [replayed, live] = [toolsOf('replayed'), toolsOf('live')];
  const unreplayable = [...toolsOf('span')].filter((name) => !replayed.has(name) && !live.has(name));
  const ran = [...live, ...unreplayable];
  const toStop = 'wrap it with wrapTool(), or its MCP client with instrumentMcp()';

  const lines = [];
  if (replay) lines.push(`Replayed ${calls('replayed')} from ${replay}.`);
  if (of('unused').length > 0) {
    lines.push(`This run did not make ${calls('unused')} of the recording, and its totals leave them out.`);
  }
  if (liveFrom !== undefined && turns < liveFrom) {
    lines.push(`This run had only ${counted(turns, 'turn')}, so it never went live at turn ${liveFrom}.`);
  } else if (liveFrom !== undefined) lines.push(`From turn ${liveFrom} on, made ${calls('live')}.`);
  if (isRestored)
    lines.push(`Every model call failed, so ${record} was left as it was. To record this run, delete that file.`);
  else if (record && replay) lines.push(`Wrote this run to ${record}.`);
  else if (record && of('recorded').length > 0) lines.push(`Recorded ${calls('recorded')} to ${record}.`);
  else if (record) lines.push(`Recorded no call, and left ${record} as it was.`);
  if (replay) lines.push(ran.length > 0 ? `Tools that did run: ${ran.join(', ')}.` : 'No tool was seen to run.');
  if (unreplayable.length > 0)
    lines.push(`A replay runs ${unreplayable.join(', ')} again. To replay a tool, ${toStop}.`);

  const differing = of('differs').map(({ what, details }) => [`  ${what}`, ...details.map((text) => `    ${text}`)]);
  if (differing.length > 0) lines.push(`${counted(differing.length, 'replayed request')} differed from the recording:`);
  lines.push(...grouped(differing));
  const messages = [...new Set([...of('problem'), ...of('miss')].map(({ message }) => message))];
  lines.push(...messages.slice(0, MAX_LISTED).flatMap((message) => message.split('\n')));
  if (messages.length > MAX_LISTED) lines.push(`And ${messages.length - MAX_LISTED} more.`);
  return ['spanchain replay', ...lines.map((line) => `  ${printable(line)}`)];
}

/** An edit of the system prompt makes the same difference on every turn, and is shown once. */
function grouped(differing: string[][]): string[] {
  const groups = new Map<string, string[]>();
  for (const [what = '', ...details] of differing) {
    const key = details.join('\n');
    groups.set(key, [...(groups.get(key) ?? []), what.trim()]);
  }
  const all = [...groups].map(([details, names]) => [`  ${names.join(', ')}`, ...details.split('\n')]);
  const rest = [...groups.values()].slice(MAX_LISTED).flat();
  return [...all.slice(0, MAX_LISTED).flat(), ...(rest.length > 0 ? [`  and ${rest.join(', ')}`] : [])];
}
