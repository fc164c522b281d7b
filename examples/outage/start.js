// Runs agent.js under the preload. OpenAI goes down after the first turn, and is back for the last.
import { startProvider } from 'spanchain/testing';
import { launch, readArguments, scriptedEnvironment } from '../launch.js';
import { weatherReply } from '../weather-agent/scripted-model.js';

readArguments('node examples/outage/start.js', {});

const OUTAGE = { error: { status: 503, code: 'overloaded' } };
const delaySeconds = 0.1;

// Both providers reject any request that the real provider would reject.
const strict = true;
const openai = await startProvider(
  (request) => ({ ...([1, 2].includes(request.index) ? OUTAGE : weatherReply(request)), delaySeconds }),
  { strict },
);
const anthropic = await startProvider(
  [
    { toolCalls: [{ name: 'suggest_clothes', arguments: { sky: 'rain' } }], delaySeconds },
    { text: 'a raincoat and boots', delaySeconds },
  ],
  { strict },
);

await launch(new URL('agent.js', import.meta.url), [], {
  OTEL_SERVICE_NAME: 'outage',
  SPANCHAIN_PRINT: 'true',
  ...scriptedEnvironment(openai),
  ANTHROPIC_BASE_URL: anthropic.url,
});
await Promise.all([openai.close(), anthropic.close()]);
