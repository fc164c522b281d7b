import { costText, markOf, totalCostText } from '../figures.js';
import { counted, dollars, percent, short, whole } from '../format.js';
import { groupKey, totalWaste } from '../model/findings.js';
import { mostExpensiveFirst, type RunTotals, secondsOf, spanCountOf } from '../model/run.js';
import { partialNotice, partialReasons } from '../notices.js';
import type { CostRow, Listed, Overview, Tile } from './data.js';

export interface RunInfo {
  title: string;
  /** Sentences for the top of the page, such as how many traces were dropped. */
  notices?: readonly string[];
  /** Whether the run is still going. If so, a missing end does not mean that it stopped early. */
  running?: boolean;
}

const MAX_LISTED = 100;
const MAX_SERVICES = 3;

const listed = <Item, Row>(items: Item[], rowOf: (item: Item) => Row): Listed<Row> => ({
  rows: items.slice(0, MAX_LISTED).map(rowOf),
  count: items.length,
});

export function overviewOf(run: RunTotals, { title, notices = [], running = false }: RunInfo): Overview {
  const services = new Set(run.traces.flatMap(({ roots }) => roots[0]?.span.service ?? []));
  const reasons = partialReasons(run).filter((reason) => !(running && reason.startsWith('did not finish')));
  return {
    title,
    services: [...services].slice(0, MAX_SERVICES),
    start: run.traces[0]?.start ?? 0,
    seconds: secondsOf(run),
    spanCount: spanCountOf(run),
    running,
    stoppedEarly: run.completeness.finished === false && !running,
    warning: partialNotice(reasons),
    notices,
    tiles: tilesOf(run),
    findings: listed(run.summary.findings.list(), (finding) => ({
      key: groupKey(finding),
      title: finding.title,
      advice: finding.advice,
      waste: costText(finding.wastedUsd, false),
    })),
    agents: costRowsOf(run, run.byAgent, 'no agent'),
    models: costRowsOf(run, run.byModel, 'unknown model'),
  };
}

function tilesOf({ summary: { totals, findings } }: RunTotals): Tile[] {
  const { cachedShare, costUsd, errors } = totals;
  const found = findings.list();
  const waste = totalWaste(found);
  const some = (count: number | undefined, show: (count: number) => string) => (count ? [show(count)] : []);
  const failedRuns = some(totals.failedAgentRuns, (count) => counted(count, 'failed agent run'));
  const tokens = (count: number | undefined) =>
    count === undefined ? '-' : markOf(totals.tokensArePartial, totals.estimatedCalls > 0) + short(count);
  const tile = (label: string, value: string, notes: string[], tone?: Tile['tone']) => ({
    label,
    value,
    note: notes.join(' · '),
    tone,
  });
  return [
    tile('Cost', totalCostText(totals), [
      ...some(totals.unpricedCalls + totals.callsWithoutUsage, (count) => `${whole(count)} not priced`),
      ...some(totals.partlyPricedCalls, (count) => `${whole(count)} priced in part`),
      ...some(totals.unread.billable, (count) => `${whole(count)} unread`),
      ...some(totals.replayedUsd, (usd) => `${dollars(usd)} replayed`),
      ...some(totals.savedUsd, (usd) => `${dollars(usd)} saved`),
    ]),
    ...(waste
      ? [
          tile(
            'Wasted',
            dollars(waste),
            some(costUsd, (usd) => `${percent(waste / usd)} of the cost`),
            'yellow',
          ),
        ]
      : []),
    tile('Tokens in', tokens(totals.inputTokens), cachedShare === undefined ? [] : [`${percent(cachedShare)} cached`]),
    tile('Tokens out', tokens(totals.outputTokens), []),
    tile('Model calls', markOf(totals.lacksCalls) + whole(totals.modelCalls), [
      ...some(totals.unread.count, (count) => `${whole(count)} unread`),
      ...some(totals.cachedCalls, (count) => `${whole(count)} from cache`),
      ...some(totals.retries, (count) => counted(count, 'retry', 'retries')),
      ...some(totals.fallbacks, (count) => counted(count, 'fallback')),
    ]),
    tile(
      'Tool calls',
      markOf(totals.lacksSpans) + whole(totals.toolCalls),
      some(totals.requestedToolCalls, (count) => `${whole(count)} only requested`),
    ),
    tile(
      'Errors',
      markOf(totals.lacksSpans) + whole(errors),
      failedRuns,
      errors + failedRuns.length > 0 ? 'red' : undefined,
    ),
  ];
}

function costRowsOf({ summary }: RunTotals, groups: RunTotals['byAgent'], unnamed: string): Listed<CostRow> {
  const withCalls = mostExpensiveFirst(groups).filter(([, { modelCalls, unread }]) => modelCalls + unread.billable > 0);
  return listed(withCalls, ([name = unnamed, totals]) => ({
    name,
    calls: totals.modelCalls + totals.unread.count,
    tokens: (totals.inputTokens ?? 0) + (totals.outputTokens ?? 0),
    share: (totals.costUsd ?? 0) / (summary.totals.costUsd || 1),
    cost: totalCostText(totals),
  }));
}
