import { costText, markOf } from '../figures.js';
import { counted, dollars, percent, whole } from '../format.js';
import { CONTEXT_PARTS } from '../model/span.js';
import type { Summary } from '../model/summary.js';
import type { Totals } from '../model/totals.js';
import { folded, padded, type Screen, type Style, widthOf, wrapped } from './text.js';

const MAX_FINDINGS = 10;
const MAX_UNREAD_ROUTES = 20;
const INDENT = ' '.repeat(10);

/** The totals, the findings and the last call's context. None if there was no call of any kind. */
export function summaryLines(summary: Summary, screen: Screen): string[] {
  const { totals } = summary;
  if (totals.modelCalls + totals.toolCalls + totals.unread.count === 0) return [];
  const advice = [...findingLines(summary, screen), ...contextLines(summary, screen)];
  return [...totalLines(totals, screen), ...(advice.length > 0 ? ['', ...advice] : [])];
}

function totalLines(totals: Totals, screen: Screen): string[] {
  const { paint } = screen;
  const some = (count: number, style: Style, show: (count: number) => string) =>
    count > 0 ? [paint(style, show(count))] : [];
  const sum = (value: number | undefined, style: Style, show: (value: number) => string) =>
    value === undefined ? [] : [paint(style, show(value))];
  const estimated = totals.estimatedCalls > 0;
  const partial = totals.lacksCalls || totals.partlyPricedCalls + totals.cutShortCalls > 0;
  const tokenMark = markOf(totals.lacksCalls || totals.cutShortCalls > 0, estimated);

  const sections = {
    calls: [
      counted(totals.modelCalls, 'model call'),
      ...some(totals.cachedCalls, 'green', (count) => `${whole(count)} from cache`),
      ...some(totals.replayedCalls, 'green', (count) => `${whole(count)} replayed`),
      ...some(totals.unread.count, 'yellow', (count) => counted(count, 'unread call')),
      ...some(totals.toolCalls, 'plain', (count) => counted(count, 'tool call')),
      ...some(totals.requestedToolCalls, 'yellow', (count) => `${whole(count)} only requested`),
      ...some(totals.retries, 'yellow', (count) => counted(count, 'retry', 'retries')),
      ...some(totals.fallbacks, 'yellow', (count) => counted(count, 'fallback')),
      ...some(totals.rateLimitWaits, 'yellow', (count) => counted(count, 'rate-limit wait')),
      paint(totals.errors > 0 ? 'red' : 'plain', counted(totals.errors, 'error')),
      ...some(totals.failedAgentRuns, 'red', (count) => counted(count, 'failed agent run')),
    ],
    tokens: [
      ...sum(totals.inputTokens, 'plain', (tokens) => `${tokenMark}${whole(tokens)} in`),
      ...sum(totals.outputTokens, 'plain', (tokens) => `${tokenMark}${whole(tokens)} out`),
      ...some(totals.cachedShare ?? 0, 'green', (share) => `${percent(share)} of input cached`),
      ...some(totals.callsWithoutUsage, 'yellow', (count) => `${counted(count, 'call')} reported none`),
      ...some(totals.estimatedCalls, 'yellow', (count) => `${counted(count, 'call')} estimated`),
      ...(totals.streamWithoutUsage ? [paint('dim', 'try SPANCHAIN_STREAM_USAGE=1')] : []),
    ],
    cost: [
      ...sum(totals.spentUsd, 'bold', (usd) => `${costText(usd, partial, estimated)} spent`),
      ...sum(totals.replayedUsd, 'bold', (usd) => `${costText(usd, partial, estimated)} when recorded`),
      ...sum(totals.savedUsd, 'green', (usd) => `${dollars(usd)} saved`),
      ...some(totals.unpricedCalls, 'yellow', (count) => `${counted(count, 'call')} with no known price`),
      ...some(totals.partlyPricedCalls, 'yellow', (count) => `${counted(count, 'call')} priced only in part`),
      ...some(totals.unread.billable, 'yellow', (count) => `${counted(count, 'unread call')} of unknown cost`),
    ],
  };
  const titled = (title: string, lines: string[]) =>
    lines.map((line, index) =>
      index > 0 ? line : paint('dim', `  ${title}`.padEnd(INDENT.length)) + line.slice(INDENT.length),
    );
  return [
    paint('bold', 'spanchain summary'),
    ...Object.entries(sections).flatMap(([title, parts]) => titled(title, wrapped(parts, screen, INDENT))),
    ...titled('unread', unreadLines(totals, screen)),
  ];
}

function unreadLines({ unread }: Totals, { columns, paint }: Screen): string[] {
  const routes = unread.routes();
  const lines = routes.slice(0, MAX_UNREAD_ROUTES).flatMap(({ route, calls, refused }) => {
    const text = `${counted(calls, 'call')} to ${route}${refused > 0 ? `, ${whole(refused)} refused` : ''}`;
    return folded(text, columns - INDENT.length, '').map((line) => INDENT + paint('yellow', line));
  });
  const more = routes.length - MAX_UNREAD_ROUTES;
  return more > 0 ? [...lines, `${INDENT}and ${counted(more, 'more route')}`] : lines;
}

function findingLines({ findings }: Summary, { columns, paint }: Screen): string[] {
  const all = findings.list();
  if (all.length === 0) return [];
  const listed = all.slice(0, MAX_FINDINGS).map((each) => ({ ...each, waste: costText(each.wastedUsd, false) }));
  const heading = listed.some(({ waste }) => waste) ? 'wasted' : '';
  const wasteWidth = 2 + Math.max(heading.length, ...listed.map(({ waste }) => waste.length));
  const titles = listed.map(({ title }) => folded(title, columns - wasteWidth, '  '));
  const titleWidth = Math.max(...titles.flat().map(widthOf));
  const row = (text: string, waste: string) => (waste ? padded(text, titleWidth) + waste.padStart(wasteWidth) : text);

  return [
    row(paint('bold', 'findings'), heading),
    ...listed.flatMap(({ waste, advice = '' }, index) => [
      ...(titles[index] ?? []).map((line, part) => row(paint('yellow', line), part === 0 ? waste : '')),
      ...folded(advice, columns, '    ').map((line) => paint('dim', line)),
    ]),
    ...(all.length > listed.length ? [`  and ${whole(all.length - listed.length)} more`] : []),
  ];
}

function contextLines({ lastContext }: Summary, screen: Screen): string[] {
  if (!lastContext) return [];
  const { tokens } = lastContext;
  const total = tokens.reduce((sum, count) => sum + count);
  const parts = CONTEXT_PARTS.flatMap(({ label }, index) =>
    tokens[index] ? `${label} ${percent(tokens[index] / total)}` : [],
  );
  const title = screen.paint('dim', 'context of the last call:');
  const oneLine = wrapped(parts, screen, `${title} `);
  return oneLine.length === 1 ? oneLine : [title, ...wrapped(parts, screen, '  ')];
}
