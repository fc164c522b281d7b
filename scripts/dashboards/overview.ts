import { TextBoxVariableBuilder } from '@grafana/grafana-foundation-sdk/dashboard';
import { bars, board, figure, legend, lines, ranking } from './panels.js';
import { callsOf, label, modelCalls, type Selection, select, share, type Window } from './promql.js';

const failed = (calls: Selection) => calls.where('outcome', '=', 'error');
const tokens = (type: string) => select('tokens').where('tokenType', '=~', type);
const toolCalls = callsOf('tool');
const cost = select('cost');
const scores = select('score');
const BY_ATTRIBUTE =
  'Split by the attribute in the "Split by" variable. Enter a key of metricAttributes, with underscores for dots.';

const percentiles = (histogram: Selection) => (window: Window) =>
  Object.fromEntries([50, 95, 99].map((percent) => [`p${percent}`, histogram.quantile(percent / 100, window)]));

const withAgent = (query: string) =>
  `label_replace(${query}, "${label('agent')}", "no agent", "${label('agent')}", "")`;

function withSource(query: string): string {
  const key = label('usageEstimated');
  return `label_replace(label_replace(${query}, "${key}", "estimated", "${key}", "true"), "${key}", "reported", "${key}", "")`;
}

export const overview = board('Overview', {
  Totals: [
    figure({
      title: 'Agent runs',
      description:
        'Runs of wrapAgent functions and framework agents, but not inferred runs. The model variable does not apply.',
      unit: 'short',
      queries: (window) => ({ runs: callsOf('agent').total(window) }),
    }),
    figure({
      title: 'Model calls',
      description: 'Calls that the app made, cache hits included. A call counts once, however often it was retried.',
      unit: 'short',
      queries: (window) => ({ calls: modelCalls.total(window) }),
    }),
    figure({
      title: 'Error rate',
      description: 'The share of model calls that failed. A call that succeeded on a retry counts as a success.',
      unit: 'percentunit',
      queries: (window) => ({ failed: share(failed(modelCalls).total(window), modelCalls.total(window)) }),
    }),
    figure({
      title: 'Tokens',
      description: 'Input includes cached tokens, and output includes reasoning. Estimates are included.',
      unit: 'short',
      queries: (window) => ({ input: tokens('input').total(window), output: tokens('output').total(window) }),
    }),
    figure({
      title: 'Prompt-cache hit rate',
      description:
        'Input tokens that the provider read from its own prompt cache. For CacheMiddleware, see the Chain dashboard.',
      unit: 'percentunit',
      queries: (window) => ({ cached: share(tokens('cache_read').total(window), tokens('input').total(window)) }),
    }),
    figure({
      title: 'Cost',
      description:
        'At your own prices, the billed cost or list prices. Includes estimates, and omits models with no known price.',
      unit: 'currencyUSD',
      queries: (window) => ({ cost: cost.total(window) }),
    }),
  ],

  'Model calls': [
    bars({
      title: 'Calls by model',
      description: 'Model calls per interval.',
      unit: 'short',
      width: 12,
      queries: (window) => ({ [legend('requestModel')]: modelCalls.total(window, 'requestModel') }),
    }),
    bars({
      title: 'Error rate by type',
      description:
        "Share of model calls that failed, by the provider's error code, else the HTTP status, else the error class.",
      unit: 'percentunit',
      width: 12,
      queries: (window) => ({
        [legend('errorType')]:
          `${failed(modelCalls).total(window, 'errorType')} / on () group_left () (${modelCalls.total(window)} > 0)`,
      }),
    }),
    lines({
      title: 'Latency',
      description: 'As the app saw it: waits, retries and cache hits included. Estimated from histogram buckets.',
      unit: 's',
      width: 12,
      queries: percentiles(modelCalls),
    }),
    lines({
      title: 'Time to first chunk',
      description: 'From a streaming request to its first output. The agent variable does not apply.',
      unit: 's',
      width: 12,
      queries: percentiles(select('timeToFirstChunk')),
    }),
  ],

  Spending: [
    bars({
      title: 'Tokens by type',
      description: 'Tokens that providers served per interval.',
      unit: 'short',
      queries: (window) => ({ [legend('tokenType')]: tokens('input|output').total(window, 'tokenType') }),
    }),
    ranking({
      title: 'Cost by model',
      description: 'A model with no known price is not listed.',
      unit: 'currencyUSD',
      queries: (window) => ({ [legend('requestModel')]: cost.total(window, 'requestModel') }),
    }),
    ranking({
      title: 'Cost by agent',
      description: 'A call counts toward the innermost agent that was running.',
      unit: 'currencyUSD',
      queries: (window) => ({ [legend('agent')]: withAgent(cost.total(window, 'agent')) }),
    }),
    ranking({
      title: 'Cost by customer or feature',
      description: BY_ATTRIBUTE,
      unit: 'currencyUSD',
      width: 12,
      queries: (window) => ({ '{{value}}': cost.byOwnAttribute(window) }),
    }),
    ranking({
      title: 'Tokens by customer or feature',
      description: BY_ATTRIBUTE,
      unit: 'short',
      width: 12,
      queries: (window) => ({ '{{value}}': tokens('input|output').byOwnAttribute(window) }),
    }),
    bars({
      title: 'Calls that the cost leaves out',
      description:
        'no_price: add the model to your prices. no_usage: the provider sent no token counts. unread: spanchain cannot read this API route.',
      unit: 'short',
      width: 12,
      queries: (window) => ({
        [legend('reason', 'requestModel')]: select('unmeasured').total(window, 'reason', 'requestModel'),
      }),
    }),
    ranking({
      title: 'Cost by source of the token counts',
      description: 'The tokens of a stream that reported none, or was abandoned, are estimated from its text.',
      unit: 'currencyUSD',
      width: 12,
      queries: (window) => ({ [legend('usageEstimated')]: withSource(cost.total(window, 'usageEstimated')) }),
    }),
  ],

  Waste: [
    lines({
      title: 'Prompt-cache hit rate by agent',
      description:
        'The share of input tokens that the provider read from its cache. A drop suggests that the start of a prompt keeps changing.',
      unit: 'percentunit',
      queries: (window) => ({
        [legend('agent')]: withAgent(
          share(tokens('cache_read').total(window, 'agent'), tokens('input').total(window, 'agent')),
        ),
      }),
    }).max(1),
    ranking({
      title: 'Waste by kind',
      description: 'The part of the cost that findings report as wasted. Needs the explain option.',
      unit: 'currencyUSD',
      queries: (window) => ({ [legend('findingKind')]: select('wasted').total(window, 'findingKind') }),
    }),
    bars({
      title: 'Findings by kind',
      description: 'Model calls with a finding. Needs the explain option.',
      unit: 'short',
      queries: (window) => ({ [legend('findingKind')]: select('findings').total(window, 'findingKind') }),
    }),
  ],

  Answers: [
    bars({
      title: 'Answers by finish reason',
      description: 'An answer with "length" was cut off, and one with "content_filter" was filtered or refused.',
      unit: 'short',
      width: 12,
      queries: (window) => ({ [legend('finishReason')]: select('finishes').total(window, 'finishReason') }),
    }),
    lines({
      title: 'Scores by agent',
      description: 'The mean of the values given to recordScore. The model variable does not apply.',
      unit: 'short',
      width: 12,
      queries: (window) => {
        const mean = share(scores.sum(window, 'agent', 'scoreName'), scores.total(window, 'agent', 'scoreName'));
        return { [legend('agent', 'scoreName')]: withAgent(mean) };
      },
    }),
  ],

  Tools: [
    ranking({
      title: 'Tool calls',
      description:
        'Calls of wrapTool functions and framework tools, but not inferred ones. The model variable does not apply.',
      unit: 'short',
      queries: (window) => ({ [legend('tool')]: toolCalls.total(window, 'tool') }),
    }),
    ranking({
      title: 'Tool latency, p95',
      description: 'Estimated from histogram buckets. The model variable does not apply.',
      unit: 's',
      queries: (window) => ({ [legend('tool')]: toolCalls.quantile(0.95, window, 'tool') }),
    }),
    ranking({
      title: 'Tool failure rate',
      description: 'Share of the calls of each tool that threw. The model variable does not apply.',
      unit: 'percentunit',
      queries: (window) => ({
        [legend('tool')]: share(failed(toolCalls).total(window, 'tool'), toolCalls.total(window, 'tool')),
      }),
    }).max(1),
  ],
}).withVariable(
  new TextBoxVariableBuilder('attribute')
    .label('Split by')
    .defaultValue('tenant_id')
    .current({ text: 'tenant_id', value: 'tenant_id' }),
);
