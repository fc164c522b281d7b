import { EVENT_ATTRIBUTE } from '../events.js';
import type { Metric } from './recorder.js';

/** The attributes that metrics have. None holds an id or free text. */
export const DIMENSION = {
  operation: 'gen_ai.operation.name',
  provider: 'gen_ai.provider.name',
  requestModel: 'gen_ai.request.model',
  responseModel: 'gen_ai.response.model',
  serverAddress: 'server.address',
  serverPort: 'server.port',
  tokenType: 'gen_ai.token.type',
  modality: 'gen_ai.token.modality',
  agent: 'gen_ai.agent.name',
  tool: 'gen_ai.tool.name',
  errorType: EVENT_ATTRIBUTE.errorType,
  outcome: 'spanchain.outcome',
  source: 'spanchain.source',
  finishReason: 'spanchain.finish_reason',
  reason: 'spanchain.reason',
  usageEstimated: 'spanchain.usage.estimated',
  findingKind: EVENT_ATTRIBUTE.findingKind,
  fallbackFrom: EVENT_ATTRIBUTE.fallbackFrom,
  fallbackTo: EVENT_ATTRIBUTE.fallbackTo,
  fallbackReason: EVENT_ATTRIBUTE.fallbackReason,
  scoreName: 'gen_ai.evaluation.name',
  cacheResult: 'spanchain.cache.result',
  rateLimit: EVENT_ATTRIBUTE.rateLimit,
  timeoutLimit: EVENT_ATTRIBUTE.timeoutLimit,
  circuitState: 'spanchain.circuit.state',
  store: EVENT_ATTRIBUTE.store,
} as const;

interface CataloguedMetric extends Metric {
  /** Each is set when it is known. */
  readonly attributes: readonly string[];
}

const series = (first: number, factor: number, count: number) =>
  Array.from({ length: count }, (_, index) => first * factor ** index);

const PROVIDER_SECONDS = series(0.01, 2, 14);
/** A wider range than the provider's: a cache hit takes microseconds, and an agent run can take minutes. */
const OWN_SECONDS = [0.001, 0.0025, 0.005, ...series(0.01, 2, 17)];
const TOKENS = series(1, 4, 14);

const { operation, provider, requestModel, responseModel, serverAddress, serverPort, agent, errorType } = DIMENSION;
const CLIENT = [operation, provider, requestModel, responseModel, serverAddress, serverPort];
const SPENDER = [provider, requestModel, agent];

/** Every metric that we record. The docs and the dashboards are checked against this. */
export const METRICS = {
  operationDuration: {
    name: 'gen_ai.client.operation.duration',
    kind: 'histogram',
    unit: 's',
    description: 'Time that a call spent at the provider, over all of its attempts at one model',
    buckets: PROVIDER_SECONDS,
    attributes: [...CLIENT, errorType],
  },
  tokenUsage: {
    name: 'gen_ai.client.token.usage',
    kind: 'histogram',
    unit: '{token}',
    description: 'Input and output tokens of a request',
    buckets: TOKENS,
    attributes: [...CLIENT, DIMENSION.tokenType],
  },
  timeToFirstChunk: {
    name: 'gen_ai.client.operation.time_to_first_chunk',
    kind: 'histogram',
    unit: 's',
    description: 'Time from a streaming request to its first chunk with output',
    buckets: PROVIDER_SECONDS,
    attributes: CLIENT,
  },
  timePerChunk: {
    name: 'gen_ai.client.operation.time_per_output_chunk',
    kind: 'histogram',
    unit: 's',
    description: 'Time from one chunk with output to the next',
    buckets: PROVIDER_SECONDS,
    attributes: CLIENT,
  },
  callDuration: {
    name: 'spanchain.call.duration',
    kind: 'histogram',
    unit: 's',
    description: 'Time of a model call, tool call or agent run, middleware included',
    buckets: OWN_SECONDS,
    attributes: [
      operation,
      provider,
      requestModel,
      DIMENSION.tool,
      agent,
      DIMENSION.outcome,
      DIMENSION.source,
      errorType,
    ],
  },
  tokens: {
    name: 'spanchain.tokens',
    kind: 'counter',
    unit: '{token}',
    description: 'Tokens served by a provider, by type',
    attributes: [...SPENDER, DIMENSION.tokenType, DIMENSION.usageEstimated],
  },
  cost: {
    name: 'spanchain.cost',
    kind: 'counter',
    unit: '{USD}',
    description: 'Money spent on models that have a price',
    attributes: [...SPENDER, DIMENSION.usageEstimated],
  },
  costSaved: {
    name: 'spanchain.cost.saved',
    kind: 'counter',
    unit: '{USD}',
    description: 'What cached and coalesced calls would have cost',
    attributes: [...SPENDER, DIMENSION.usageEstimated],
  },
  unmeasured: {
    name: 'spanchain.calls.unmeasured',
    kind: 'counter',
    unit: '{call}',
    description: 'Requests missing from the cost, by reason',
    attributes: [...SPENDER, DIMENSION.reason],
  },
  finishes: {
    name: 'spanchain.finishes',
    kind: 'counter',
    unit: '{answer}',
    description: 'Answers from a provider, by finish reason',
    attributes: [...SPENDER, DIMENSION.finishReason],
  },
  score: {
    name: 'spanchain.score',
    kind: 'histogram',
    unit: '{score}',
    description: 'Values given to recordScore',
    buckets: [0, 0.1, 0.25, 0.5, 0.75, 0.9, 1, 2, 3, 4, 5, 7, 10, 25, 50, 75, 100],
    attributes: [DIMENSION.scoreName, agent],
  },
  findings: {
    name: 'spanchain.findings',
    kind: 'counter',
    unit: '{finding}',
    description: 'Findings, by kind',
    attributes: [...SPENDER, DIMENSION.findingKind],
  },
  wasted: {
    name: 'spanchain.cost.wasted',
    kind: 'counter',
    unit: '{USD}',
    description: 'The part of the cost that findings report as wasted',
    attributes: [...SPENDER, DIMENSION.findingKind],
  },
  cacheLookups: {
    name: 'spanchain.cache.lookups',
    kind: 'counter',
    unit: '{lookup}',
    description: 'Cache lookups, by result',
    attributes: [agent, DIMENSION.cacheResult],
  },
  retries: {
    name: 'spanchain.retries',
    kind: 'counter',
    unit: '{retry}',
    description: 'Retries, by the error that caused them',
    attributes: [agent, errorType],
  },
  rateLimitWait: {
    name: 'spanchain.rate_limit.wait',
    kind: 'histogram',
    unit: 's',
    description: 'Time that a call waited for a limit, if it did',
    buckets: OWN_SECONDS,
    attributes: [agent, DIMENSION.rateLimit],
  },
  rateLimitRejections: {
    name: 'spanchain.rate_limit.rejections',
    kind: 'counter',
    unit: '{call}',
    description: 'Calls that a limiter refused',
    attributes: [agent, DIMENSION.rateLimit],
  },
  timeouts: {
    name: 'spanchain.timeouts',
    kind: 'counter',
    unit: '{timeout}',
    description: 'Attempts that ran into a time limit',
    attributes: [agent, DIMENSION.timeoutLimit],
  },
  circuitEvents: {
    name: 'spanchain.circuit.events',
    kind: 'counter',
    unit: '{event}',
    description: 'Circuit breaker state changes and refused calls',
    attributes: [provider, requestModel, DIMENSION.circuitState],
  },
  fallbacks: {
    name: 'spanchain.fallbacks',
    kind: 'counter',
    unit: '{fallback}',
    description: 'Switches to a fallback target, by the error that caused them',
    attributes: [agent, DIMENSION.fallbackFrom, DIMENSION.fallbackTo, DIMENSION.fallbackReason],
  },
  fallbackSkips: {
    name: 'spanchain.fallback.skips',
    kind: 'counter',
    unit: '{skip}',
    description: 'Skipped fallback targets, by the part of the request that they cannot accept',
    attributes: [agent, DIMENSION.fallbackFrom, DIMENSION.fallbackTo, DIMENSION.fallbackReason],
  },
  storeFailures: {
    name: 'spanchain.store.failures',
    kind: 'counter',
    unit: '{failure}',
    description: 'Times that a call continued without its shared store',
    attributes: [DIMENSION.store],
  },
} as const satisfies Record<string, CataloguedMetric>;
