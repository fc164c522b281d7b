import { type CompletedAnswer, CREATED_SECONDS } from '../answer.js';
import { argumentPieces, type Dialect, dataFrame, type Frame } from '../dialect.js';
import type { RecordedRequest } from '../script.js';
import { openaiErrorBody } from './openai-error.js';

export const openaiChat: Dialect = {
  path: /\/(?:chat|agents|fim)\/completions$/,
  requestIdHeader: 'x-request-id',
  body: (answer) => ({
    ...envelope(answer, 'chat.completion'),
    choices: [{ index: 0, message: message(answer), logprobs: null, finish_reason: answer.finishReason }],
    usage: usage(answer),
  }),
  errorBody: openaiErrorBody,
  stream: {
    isAsked: ({ body }) => body.stream === true,
    frames,
    errorFrame: (error) => dataFrame(openaiErrorBody(error)),
  },
};

function envelope({ serial, model }: CompletedAnswer, object: string) {
  return { id: `chatcmpl-${serial}`, object, created: CREATED_SECONDS, model };
}

/** OpenAI shows no reasoning here; `reasoning_content` is what compatible servers send. */
function message({ text, reasoning, toolCalls }: CompletedAnswer) {
  const calls = toolCalls.map(({ id, name, arguments: args }) => ({
    id,
    type: 'function',
    function: { name, arguments: JSON.stringify(args) },
  }));
  return {
    role: 'assistant',
    content: text.length > 0 ? text.join('') : null,
    reasoning_content: reasoning.length > 0 ? reasoning.join('') : undefined,
    tool_calls: calls.length > 0 ? calls : undefined,
    refusal: null,
  };
}

function usage({ usage }: CompletedAnswer) {
  return (
    usage && {
      prompt_tokens: usage.inputTokens,
      completion_tokens: usage.outputTokens,
      total_tokens: usage.inputTokens + usage.outputTokens,
      prompt_tokens_details: {
        cached_tokens: usage.cacheReadTokens,
        cache_write_tokens: usage.cacheCreationTokens || undefined,
      },
      completion_tokens_details: { reasoning_tokens: usage.reasoningTokens },
    }
  );
}

function* frames(answer: CompletedAnswer, { body }: RecordedRequest): Iterable<Frame> {
  const withUsage = (body.stream_options as { include_usage?: unknown } | undefined)?.include_usage === true;
  const head = envelope(answer, 'chat.completion.chunk');
  const frame = (delta: object, finishReason: string | null = null) =>
    dataFrame({
      ...head,
      choices: [{ index: 0, delta, logprobs: null, finish_reason: finishReason }],
      usage: withUsage ? null : undefined,
    });

  yield frame({ role: 'assistant', content: answer.text.length > 0 ? '' : null, refusal: null });
  for (const piece of answer.reasoning) yield { chunk: frame({ reasoning_content: piece }) };
  for (const content of answer.text) yield { chunk: frame({ content }) };
  for (const [index, { id, name, arguments: args }] of answer.toolCalls.entries()) {
    const deltas = [
      { index, id, type: 'function', function: { name, arguments: '' } },
      ...argumentPieces(args).map((piece) => ({ index, function: { arguments: piece } })),
    ];
    yield { chunk: deltas.map((call) => frame({ tool_calls: [call] })).join('') };
  }
  yield frame({}, answer.finishReason);
  if (withUsage && answer.usage) yield dataFrame({ ...head, choices: [], usage: usage(answer) });
  yield 'data: [DONE]\n\n';
}
