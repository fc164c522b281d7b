// Runs the service under the preload, and simulates its users. The service's log goes to stdout.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { startProvider } from 'spanchain/testing';
import { scriptedEnvironment } from '../launch.js';

const here = (name) => fileURLToPath(new URL(name, import.meta.url));
const usage = { inputTokens: 400, outputTokens: 20 };

const REPLIES = {
  'Where is order 7?': { toolCalls: [{ name: 'find_order', arguments: { id: 7 } }], usage },
  '{"id":7,"status":"shipped"}': { text: ['It has ', 'shipped.'], usage },
  'List all my orders.': { text: ['1, ', '2, '], finishReason: 'length', usage },
  'Is anything down?': { error: { status: 503, message: 'The engine is overloaded' } },
  'Tell me a long story.': { text: ['Once ', 'upon'], breakStream: { how: 'hang', afterChunks: 1 } },
  'Read this contract.': { text: 'Done.', usage: { inputTokens: 30_000, outputTokens: 20 } },
};
const provider = await startProvider(({ body }) => REPLIES[body.messages.at(-1).content]);

const service = fork(here('app.js'), {
  execArgv: ['--import', import.meta.resolve('spanchain/register')],
  env: {
    OTEL_SERVICE_NAME: 'chat-service',
    MODEL_TIMEOUT_MS: '3000',
    ...scriptedEnvironment(provider),
    SPANCHAIN_CONFIG: here('spanchain.config.js'),
  },
});
const [port] = await once(service, 'message');
service.disconnect();

const post = (path, body, headers) =>
  fetch(`http://127.0.0.1:${port}${path}`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...headers },
    body: JSON.stringify(body),
  });

async function ask(tenant, question, headers) {
  const reply = await post('/chat', { tenant, question }, headers);
  console.error(`${tenant}: ${question} → ${reply.status} ${await reply.text()}`);
  return reply.headers.get('x-answer-id');
}

// This request comes from a caller that already has a trace.
const answerId = await ask('north', 'Where is order 7?', { traceparent: `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01` });
await post('/thumbs', { answerId, up: false });
await ask('north', 'List all my orders.');
await ask('north', 'Is anything down?');

// A stream holds the tenant's only slot, so its next question times out in the queue. Then the reader disconnects.
const story = await post('/chat', { tenant: 'north', question: 'Tell me a long story.' });
await ask('north', 'Where is order 7?');
await story.body.cancel();
await provider.requests.at(-1).closedEarly;

// The first of these uses up the budget, so the second is refused.
await ask('south', 'Read this contract.');
await ask('south', 'Read this contract.');

service.kill('SIGTERM');
[process.exitCode] = await once(service, 'exit');
await provider.close();
