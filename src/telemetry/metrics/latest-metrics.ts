/* The metrics of the GenAI conventions v0.1.0, which take the place of the `gen_ai.client.*` metrics of the catalogue. */
import type { Attributes } from '@opentelemetry/api';
import type { Usage } from '../../core/model.js';
import { inLatestNames } from '../latest-conventions.js';
import { OPERATION } from '../names.js';
import { isAmount, set } from '../spans/attributes.js';
import { DIMENSION, METRICS } from './catalogue.js';
import type { Metric, MetricsRecorder } from './recorder.js';

const like = ({ kind, unit, buckets }: Metric, name: string, description: string): Metric => ({
  name,
  kind,
  unit,
  description,
  buckets,
});
const counter = (name: string, description: string): Metric => ({
  name,
  kind: 'counter',
  unit: '{token}',
  description,
});
const { operationDuration, tokenUsage, timeToFirstChunk, timePerChunk, callDuration } = METRICS;

// biome-ignore format: one metric a line
export const LATEST_METRICS = {
  inferenceDuration: like(operationDuration, 'gen_ai.client.inference.duration', operationDuration.description),
  embeddingsDuration: like(operationDuration, 'gen_ai.client.embeddings.duration', operationDuration.description),
  timeToFirstChunk: like(timeToFirstChunk, 'gen_ai.client.inference.time_to_first_chunk', timeToFirstChunk.description),
  timePerChunk: like(timePerChunk, 'gen_ai.client.inference.time_per_output_chunk', timePerChunk.description),
  inputPerRequest: like(tokenUsage, 'gen_ai.client.inference.operation.input_tokens', 'Input tokens of a request'),
  outputPerRequest: like(tokenUsage, 'gen_ai.client.inference.operation.output_tokens', 'Output tokens of a request'),
  embeddingsInput: like(tokenUsage, 'gen_ai.client.embeddings.operation.input_tokens', 'Input tokens of a request'),
  input: counter('gen_ai.client.inference.usage.input_tokens', 'Input tokens, cached ones included'),
  output: counter('gen_ai.client.inference.usage.output_tokens', 'Output tokens, reasoning included'),
  cacheRead: counter('gen_ai.client.inference.usage.cache_read.input_tokens', 'Input tokens read from a prompt cache'),
  cacheWrite: counter('gen_ai.client.inference.usage.cache_write.input_tokens', 'Input tokens written to a prompt cache'),
  reasoning: counter('gen_ai.client.inference.usage.reasoning.output_tokens', 'Output tokens spent on reasoning'),
  agentDuration: like(callDuration, 'gen_ai.invoke_agent.duration', "Time of an agent's run"),
  toolDuration: like(callDuration, 'gen_ai.execute_tool.duration', 'Time of a tool call'),
};

/** Reranking is neither embeddings nor inference. It keeps the general duration metric, and has no token metric. */
const isEmbeddings = (attributes: Attributes) => attributes[DIMENSION.operation] === 'embeddings';
const isInference = (attributes: Attributes) =>
  !isEmbeddings(attributes) && attributes[DIMENSION.operation] !== 'rerank';

/** Passes each measurement on to a recorder under the latest names. */
export class LatestRecorder implements MetricsRecorder {
  readonly #recorder: MetricsRecorder;

  constructor(recorder: MetricsRecorder) {
    this.#recorder = recorder;
  }

  record(metric: Metric, value: number, given: Attributes): void {
    const attributes = inLatestNames(given);
    this.#recorder.record(renamed(metric, attributes), value, attributes);
    if (metric === callDuration) this.#recordRun(value, attributes);
  }

  /** Replaces `gen_ai.client.token.usage`. */
  recordUsage(usage: Usage, client: Attributes): void {
    const perRequest = (metric: Metric, tokens: unknown) => isAmount(tokens) && this.record(metric, tokens, client);
    if (isEmbeddings(client)) perRequest(LATEST_METRICS.embeddingsInput, usage.inputTokens);
    if (!isInference(client)) return;
    perRequest(LATEST_METRICS.inputPerRequest, usage.inputTokens);
    perRequest(LATEST_METRICS.outputPerRequest, usage.outputTokens);

    const count = (metric: Metric, tokens: unknown, attributes: Attributes) =>
      isAmount(tokens) && tokens > 0 && this.record(metric, tokens, attributes);
    // Audio is the only modality that every format reports separately.
    const byModality = (metric: Metric, tokens = 0, audio = 0) => {
      count(metric, audio, { [DIMENSION.modality]: 'audio', ...client });
      count(metric, tokens - audio, { [DIMENSION.modality]: 'unknown', ...client });
    };
    byModality(LATEST_METRICS.input, usage.inputTokens, usage.inputAudioTokens);
    byModality(LATEST_METRICS.output, usage.outputTokens, usage.outputAudioTokens);
    byModality(LATEST_METRICS.cacheRead, usage.cacheReadTokens);
    byModality(LATEST_METRICS.cacheWrite, usage.cacheCreationTokens);
    count(LATEST_METRICS.reasoning, usage.reasoningTokens, client);
  }

  #recordRun(seconds: number, ofCall: Attributes): void {
    const operation = ofCall[DIMENSION.operation];
    if (operation !== OPERATION.agent && operation !== OPERATION.tool) return;
    const attributes: Attributes = {};
    for (const key of [DIMENSION.agent, DIMENSION.tool, DIMENSION.errorType]) set(attributes, key, ofCall[key]);
    const metric = operation === OPERATION.agent ? LATEST_METRICS.agentDuration : LATEST_METRICS.toolDuration;
    this.#recorder.record(metric, seconds, attributes);
  }
}

function renamed(metric: Metric, attributes: Attributes): Metric {
  if (metric === timeToFirstChunk) return LATEST_METRICS.timeToFirstChunk;
  if (metric === timePerChunk) return LATEST_METRICS.timePerChunk;
  if (metric !== operationDuration) return metric;
  if (isEmbeddings(attributes)) return LATEST_METRICS.embeddingsDuration;
  return isInference(attributes) ? LATEST_METRICS.inferenceDuration : metric;
}
