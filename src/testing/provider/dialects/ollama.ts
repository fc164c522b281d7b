import { type CompletedAnswer, CREATED_SECONDS } from '../answer.js';
import type { Dialect, Failure, Frame } from '../dialect.js';
import { embedAll } from '../vectors.js';

interface Output {
  content: string;
  thinking?: string;
  toolCalls?: CompletedAnswer['toolCalls'];
}

const created_at = new Date(CREATED_SECONDS * 1000).toISOString();
const line = (fields: object) => `${JSON.stringify(fields)}\n`;
const errorBody = ({ message }: Failure) => ({ error: message });

function ending({ finishReason, usage }: CompletedAnswer) {
  const done_reason = finishReason === 'tool_calls' ? 'stop' : finishReason;
  return {
    done: true,
    done_reason,
    prompt_eval_count: usage?.inputTokens || undefined,
    eval_count: usage?.outputTokens || undefined,
  };
}

function dialect(path: RegExp, write: (output: Output) => object): Dialect {
  const fieldsOf = ({ model }: CompletedAnswer, output: Output) => ({ model, created_at, ...write(output) });
  return {
    path,
    body(answer) {
      const { text, reasoning, toolCalls } = answer;
      const output = { content: text.join(''), thinking: reasoning.join('') || undefined, toolCalls };
      return { ...fieldsOf(answer, output), ...ending(answer) };
    },
    errorBody,
    stream: {
      contentType: 'application/x-ndjson',
      isAsked: ({ body }) => body.stream !== false,
      *frames(answer): Iterable<Frame> {
        const outputs: Output[] = [
          ...answer.reasoning.map((thinking) => ({ content: '', thinking })),
          ...answer.text.map((content) => ({ content })),
          ...answer.toolCalls.map((call) => ({ content: '', toolCalls: [call] })),
        ];
        for (const output of outputs) yield { chunk: line({ ...fieldsOf(answer, output), done: false }) };
        yield line({ ...fieldsOf(answer, { content: '' }), ...ending(answer) });
      },
      errorFrame: (error) => line(errorBody(error)),
    },
  };
}

export const ollamaChat = dialect(/\/api\/chat$/, ({ content, thinking, toolCalls = [] }) => {
  const calls = toolCalls.map(({ id, ...called }) => ({ id, function: called }));
  return { message: { role: 'assistant', content, thinking, tool_calls: calls.length > 0 ? calls : undefined } };
});

export const ollamaGenerate = dialect(/\/api\/generate$/, ({ content, thinking }) => ({ response: content, thinking }));

export const ollamaEmbed: Dialect = {
  path: /\/api\/embed$/,
  body: ({ model, usage }, { body }) => ({
    model,
    embeddings: embedAll(body.input, body.dimensions),
    prompt_eval_count: usage?.inputTokens,
  }),
  errorBody,
};
