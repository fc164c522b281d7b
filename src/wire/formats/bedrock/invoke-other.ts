/**
 * Reads any model behind Bedrock's invoke. Bedrock counts tokens for all of them, and most use one of a few body
 * shapes.
 */

import { decimal } from '../../failure.js';
import type {
  Frame,
  FrameReading,
  Header,
  JsonObject,
  ResponseSummary,
  WireFormat,
  WireRequest,
} from '../../format.js';
import { FinishReasonMap, type Reported, respond, sum, summarize, usageOf } from '../../shared/answer.js';
import { embedded } from '../../shared/embeddings.js';
import { asObject, asObjects, asText, firstOf, isObject } from '../../shared/json.js';
import { SummaryReader } from '../../shared/summary-reader.js';
import { ChunkReader } from './chunks.js';
import { BEDROCK, modelIn, streams, withInvokeFacts } from './common.js';
import { eventStream } from './event-stream.js';

const FINISH_REASONS = new FinishReasonMap({
  end_turn: 'stop',
  stop_sequence: 'stop',
  finish: 'stop',
  complete: 'stop',
  tool_use: 'tool_calls',
  max_tokens: 'length',
  content_filtered: 'content_filter',
});

/** The text and the finish reason of a response or chunk: Llama's, Mistral's, Titan's, Nova's, Cohere's or OpenAI's. */
function outputIn(body: JsonObject): { text?: string; word?: string } {
  const first = asObject(firstOf(body.outputs ?? body.results ?? body.choices ?? body.generations));
  const all = { ...body, ...first, ...asObject(body.contentBlockDelta ?? body.messageStop) };
  const { content, text } = asObject(all.message ?? all.delta ?? asObject(all.output).message);
  const parts = asObjects(content).map((part) => asText(part.text) ?? '');
  return {
    text:
      asText(all.generation ?? all.outputText ?? all.completion ?? all.text ?? text ?? content) ??
      asText(parts.join('')),
    word: asText(all.stop_reason ?? all.stopReason ?? all.finish_reason ?? all.completionReason),
  };
}

/** `count` returns Bedrock's own counts, whose input count excludes the cached tokens. */
function reportOf(word: string | undefined, count: (name: string) => unknown): Reported {
  const [cacheReadTokens, cacheCreationTokens] = [count('cacheReadInput'), count('cacheWriteInput')];
  const inputTokens = sum(count('input'), cacheReadTokens, cacheCreationTokens);
  const usage = usageOf({ inputTokens, outputTokens: count('output'), cacheReadTokens, cacheCreationTokens });
  return { usage, finishReason: FINISH_REASONS.read(word?.toLowerCase()), finishReasons: word ? [word] : [] };
}

const countsIn = (header: Header | undefined) => (name: string) =>
  decimal(header?.(`x-amzn-bedrock-${name.replace(/[A-Z]/g, '-$&').toLowerCase()}-token-count`));

class OtherReader extends SummaryReader {
  #word: string | undefined;

  read({ data }: Frame): FrameReading {
    const chunk = asObject(data);
    const { text, word = this.#word } = outputIn(chunk);
    const metrics = chunk['amazon-bedrock-invocationMetrics'];
    this.#word = word;
    this.count(metrics);
    if (word || metrics) this.state = metrics ? 'closed' : 'complete';
    return { events: text ? [{ type: 'text', text }] : [] };
  }

  summary(): ResponseSummary {
    return summarize(reportOf(this.#word, (name) => this.usage[`${name}TokenCount`]));
  }
}

/** Another service may use the same path, so also require something that looks like a Bedrock model id. */
const BEDROCK_MODEL = /^arn:aws|^[\w-]+\.[\w.:-]+$/;

function formatFor(
  operation: string,
  fits: (model: string, body: JsonObject) => unknown,
  otherwise?: WireFormat,
): WireFormat {
  return {
    ...BEDROCK,
    operation,
    otherwise,
    describe({ url, body, knownHost }: WireRequest) {
      const model = modelIn(url);
      const isBedrock = knownHost || BEDROCK_MODEL.test(model);
      return isBedrock && fits(model, body) ? { config: { model }, stream: streams(url) } : undefined;
    },
    decodeResponse(body, header) {
      if (!isObject(body)) return undefined;
      const { text = null, word } = outputIn(body);
      const reported = reportOf(word, countsIn(header));
      if (operation === 'embeddings')
        return { response: embedded(body.embedding ?? firstOf(body.embeddings), reported) };
      return { response: withInvokeFacts(respond({ content: text, toolCalls: [] }, reported), body, header) };
    },
    stream: {
      framing: eventStream,
      isPlainOutput: () => false,
      createReader: () => new ChunkReader(new OtherReader()),
    },
  };
}

const OPERATIONS: [operation: string, fits: Parameters<typeof formatFor>[1]][] = [
  ['embeddings', (model) => model.includes('embed')],
  ['rerank', (model) => model.includes('rerank')],
  ['generate_content', (model) => /image|canvas|stab/.test(model)],
  ['chat', (_, body) => body.messages ?? body.message],
];

export const otherModels = OPERATIONS.reduceRight(
  (otherwise, [operation, fits]) => formatFor(operation, fits, otherwise),
  formatFor('text_completion', () => true),
);
