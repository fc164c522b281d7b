/* Runs every check under one subject, with its defaults, against the scripted provider. It prints the results as JSON. */
import { createRequire } from 'node:module';
import { setTimeout } from 'node:timers/promises';
import { startProvider } from '../../dist/testing/provider/start-provider.js';
import { CHECKS } from './checks.js';
import { startOpenTelemetry, startSentry } from './telemetry.js';

/** A span may end a little after its call has returned. */
const SETTLE_MILLISECONDS = 300;

const [, , subject] = process.argv;
const telemetry = await (subject === 'Sentry' ? startSentry() : startOpenTelemetry(subject));

const provider = await startProvider(({ body }) =>
  body.prompt
    ? { raw: { headers: { 'content-type': 'application/json' }, chunks: ['{"created":1,"data":[{"url":"a.png"}]}'] } }
    : { text: ['Rain ', 'in ', 'Oslo.'], chunkDelaySeconds: 0.02 },
);
const options = { apiKey: 'none', baseURL: provider.openaiUrl, maxRetries: 0 };

const app = {
  options,
  // The peers patch what is required, so this is the client that all of them see.
  openai: new (createRequire(import.meta.url)('openai').OpenAI)(options),
  async spansOf(call) {
    await setTimeout(SETTLE_MILLISECONDS);
    await telemetry.takeSpans();
    await call();
    await setTimeout(SETTLE_MILLISECONDS);
    return telemetry.takeSpans();
  },
  metricNames: telemetry.metricNames,
};

const results = {};
for (const [name, check] of Object.entries(CHECKS)) {
  results[name] = await check(app).then(
    (holds) => (holds ? 'yes' : 'no'),
    (error) => `no: ${error.message}`,
  );
}
await provider.close();
console.log(JSON.stringify(results));
