import express from 'express';
import OpenAI from 'openai';
import { callOf, originalError, recordScore, withAttributes, wrapAgent, wrapTool } from 'spanchain';
import { logger } from './logger.js';
import { BudgetError } from './spend-cap.js';

const openai = new OpenAI({ maxRetries: 0, timeout: Number(process.env.MODEL_TIMEOUT_MS ?? 30_000) });
const TOOLS = [{ type: 'function', function: { name: 'find_order', parameters: { type: 'object' } } }];
const findOrder = wrapTool({ name: 'find_order' }, async ({ id }) => ({ id, status: 'shipped' }));

/** The client gets the run's traceparent, and sends it back with its thumbs up or down. */
const tellTraceparent = {
  process(ctx, next) {
    ctx.args[1].response.set('x-answer-id', callOf(ctx).traceparent ?? '');
    return next(ctx);
  },
};

const answer = wrapAgent(
  { name: 'Support', middleware: { agents: [tellTraceparent] } },
  async (question, { response, signal }) => {
    const messages = [{ role: 'user', content: question }];
    for (;;) {
      const stream = openai.chat.completions.stream(
        { model: 'gpt-4o', max_tokens: 300, messages, tools: TOOLS },
        { signal },
      );
      const message = await stream.on('content', (text) => response.write(text)).finalMessage();
      if (!message.tool_calls?.length) return message.content;
      messages.push(message);
      for (const { id, function: called } of message.tool_calls) {
        messages.push({
          role: 'tool',
          tool_call_id: id,
          content: JSON.stringify(await findOrder(JSON.parse(called.arguments))),
        });
      }
    }
  },
);

const app = express().use(express.json());

app.post('/chat', async (request, response) => {
  const left = new AbortController();
  response.on('close', () => left.abort());
  logger.info('a question has come');
  try {
    await withAttributes({ 'tenant.id': request.body.tenant }, () =>
      answer(request.body.question, { response, signal: left.signal }),
    );
  } catch (error) {
    if (!response.headersSent) response.status(originalError(error) instanceof BudgetError ? 402 : 502);
  }
  response.end();
});

app.post('/thumbs', ({ body: { answerId, up } }, response) => {
  recordScore({
    traceparent: answerId || undefined, // empty if tracing is off
    name: 'thumbs',
    value: up ? 1 : 0,
    label: up ? 'up' : 'down',
    agentName: 'Support',
  });
  response.status(204).end();
});

const server = app.listen(Number(process.env.PORT ?? 0), '127.0.0.1', () => process.send?.(server.address().port));
process.on('SIGTERM', () => server.close().closeAllConnections());
