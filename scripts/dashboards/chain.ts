import { TextBoxVariableBuilder } from '@grafana/grafana-foundation-sdk/dashboard';
import { DIMENSION } from '../../src/telemetry/metrics/catalogue.js';
import { bars, board, figure, legend, lines, traces } from './panels.js';
import { modelCalls, select, share, type Window } from './promql.js';

const lookups = select('cacheLookups');
const answered = lookups.where('cacheResult', '=~', 'hit|coalesced');
const waits = select('rateLimitWait');
const ROUTE = ['fallbackFrom', 'fallbackTo', 'fallbackReason'] as const;
const NO_MODEL = 'The model variable does not apply.';

/** The provider duration metric has no agent attribute, so both sides must cover every agent. */
function meanTimes(window: Window) {
  const calls = modelCalls.where('agent', '=~', '.*');
  const count = calls.total(window);
  const provider = share(select('operationDuration').sum(window), count);
  return { middleware: `clamp_min(${share(calls.sum(window), count)} - ${provider}, 0)`, provider };
}

const timeSplit = {
  description:
    'Mean per model call. Middleware time is all time not spent at the provider: waits, backoff and lookups. ' +
    'The agent variable does not apply.',
  unit: 's',
  queries: meanTimes,
} as const;

export const chain = board('Chain', {
  Totals: [
    figure({
      title: 'Cache hit rate',
      description: `Lookups answered from the cache, or by sharing an identical request in flight. ${NO_MODEL}`,
      unit: 'percentunit',
      queries: (window) => ({ hits: share(answered.total(window), lookups.total(window)) }),
    }),
    figure({
      title: 'Money saved',
      description: 'What the calls that the cache answered would have cost.',
      unit: 'currencyUSD',
      queries: (window) => ({ saved: select('costSaved').total(window) }),
    }),
    figure({
      title: 'Retries',
      description: `Attempts after the first. ${NO_MODEL}`,
      unit: 'short',
      queries: (window) => ({ retries: select('retries').total(window) }),
    }),
    figure({
      title: 'Time held by limits',
      description: `The total time that calls waited for a rate limit. ${NO_MODEL}`,
      unit: 's',
      queries: (window) => ({ waited: waits.sum(window) }),
    }),
    figure({ title: 'Mean time of a call', width: 8, ...timeSplit }),
  ],

  'Cache and rate limit': [
    bars({
      title: 'Cache lookups',
      description: `A coalesced call shared the request of an identical call in flight. ${NO_MODEL}`,
      unit: 'short',
      queries: (window) => ({ [legend('cacheResult')]: lookups.total(window, 'cacheResult') }),
    }),
    lines({
      title: 'Rate-limit wait, p95',
      description: `Only calls that waited, by the limit that held them. ${NO_MODEL}`,
      unit: 's',
      queries: (window) => ({ [legend('rateLimit')]: waits.quantile(0.95, window, 'rateLimit') }),
    }),
    lines({ title: 'Time in middleware and at the provider', ...timeSplit }),
  ],

  Failures: [
    bars({
      title: 'Retries by cause',
      description: `Retries, by the error of the previous attempt. ${NO_MODEL}`,
      unit: 'short',
      queries: (window) => ({ [legend('errorType')]: select('retries').total(window, 'errorType') }),
    }),
    bars({
      title: 'Timeouts',
      description: `Attempts that timed out, by the limit that they exceeded. ${NO_MODEL}`,
      unit: 'short',
      queries: (window) => ({ [legend('timeoutLimit')]: select('timeouts').total(window, 'timeoutLimit') }),
    }),
    bars({
      title: 'Circuit breaker',
      description: 'Changes of state, and calls rejected while open. The agent variable does not apply.',
      unit: 'short',
      queries: (window) => ({
        [legend('requestModel', 'circuitState')]: select('circuitEvents').total(window, 'requestModel', 'circuitState'),
      }),
    }),
    bars({
      title: 'Rate-limit rejections',
      description: `Calls that were refused because the queue was full, by the limit that held them. ${NO_MODEL}`,
      unit: 'short',
      width: 12,
      queries: (window) => ({ [legend('rateLimit')]: select('rateLimitRejections').total(window, 'rateLimit') }),
    }),
    bars({
      title: 'Store failures',
      description:
        'Times that a middleware continued without its shared store, such as Redis. ' +
        'The agent and model variables do not apply.',
      unit: 'short',
      width: 12,
      queries: (window) => ({ [legend('store')]: select('storeFailures').total(window, 'store') }),
    }),
  ],

  Fallback: [
    bars({
      title: 'Fallbacks',
      description: `Switches to a fallback target, by the error that caused them. ${NO_MODEL}`,
      unit: 'short',
      width: 12,
      queries: (window) => ({ [legend(...ROUTE)]: select('fallbacks').total(window, ...ROUTE) }),
    }),
    bars({
      title: 'Fallback targets skipped',
      description: `Fallback targets that were skipped, by the part of the request that they do not support. ${NO_MODEL}`,
      unit: 'short',
      width: 12,
      queries: (window) => ({ [legend(...ROUTE)]: select('fallbackSkips').total(window, ...ROUTE) }),
    }),
  ],

  Traces: [
    traces(
      'Slow traces',
      'Traces with a span longer than "Slow threshold". The agent and model variables do not apply.',
      {
        minDuration: '$slow',
      },
    ),
    traces(
      'Failed traces',
      'Traces with a call that was sent, and failed after any retries. The agent and model variables do not apply.',
      {
        // Only a call's own span has a source, so a failed attempt's does not match. Some versions of Jaeger 2
        // find nothing in memory for the usual `error=true`.
        tags: `${DIMENSION.outcome}=error ${DIMENSION.source}=provider`,
      },
    ),
  ],
}).withVariable(
  new TextBoxVariableBuilder('slow').label('Slow threshold').defaultValue('1s').current({ text: '1s', value: '1s' }),
);
