// Runs agent.js under the preload, against a scripted provider that caches prompts as Anthropic does.
import { startProvider } from 'spanchain/testing';
import { launch, readArguments, scriptedEnvironment } from '../launch.js';

const TOPICS = ['the harbour', 'the breakwater', 'the first pier', 'the town council', 'the lighthouse', 'the tolls'];
const MAX_TRIES = 5;

readArguments('node examples/expensive-agent/start.js [--fixed]', { options: { fixed: { type: 'boolean' } } });

function reply({ body: { messages }, text }) {
  const turn = (messages.length - 1) / 2;
  const isDone = text.includes('nothing before 1900') || turn >= TOPICS.length + MAX_TRIES;
  const query = TOPICS[turn] ?? 'the minutes of 1897';
  return {
    delaySeconds: 0.05,
    ...(isDone ? { text: 'Around 1900.' } : { toolCalls: [{ name: 'search', arguments: { query } }] }),
  };
}

const provider = await startProvider(reply, { promptCache: true });
const settings = { OTEL_SERVICE_NAME: 'expensive-agent', SPANCHAIN_PRINT: 'true', SPANCHAIN_EXPLAIN: 'true' };
await launch(new URL('agent.js', import.meta.url), process.argv.slice(2), {
  ...settings,
  ...scriptedEnvironment(provider),
});
await provider.close();
