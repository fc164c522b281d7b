import { startProvider } from 'spanchain/testing';
import { plain, startReceiver } from '../support/otlp-receiver.js';
import { script as evaluate, makeApp, PRELOAD } from '../support/run-node.js';

export const ANSWER = { text: ['Hel', 'lo'], usage: { inputTokens: 20, outputTokens: 10 } };
export const INPUT = { 'gen_ai.token.type': 'input' };

/** Source that defines `ask`, one model call with no SDK to load. */
export const ASK = `const ask = async (content = 'Hi') => {
  const body = JSON.stringify({ model: 'gpt-4o-mini', messages: [{ role: 'user', content }] });
  const headers = { 'content-type': 'application/json' };
  const response = await fetch(process.env.OPENAI_BASE_URL + '/chat/completions', { method: 'POST', headers, body });
  return (await response.json()).choices?.[0].message.content;
};`;

/** An app with its own SDK, registered through `api`. It prints what that SDK got. */
export const ownSdkApp = (api, { between = '' } = {}) => `
import { context, trace } from '${api}';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { InMemorySpanExporter, SimpleSpanProcessor, TracerProvider } from '@opentelemetry/sdk-trace';
${ASK}
const early = trace.getTracer('app');
const exporter = new InMemorySpanExporter();
const provider = new TracerProvider({ spanProcessors: [new SimpleSpanProcessor({ exporter })] });
const accepted = [
  trace.setGlobalTracerProvider(provider),
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable()),
  trace.setGlobalTracerProvider(new TracerProvider()),
];
(async () => {
  ${between}
  await early.startActiveSpan('request', (span) => ask().then(() => span.end()));
  const [call, request] = exporter.getFinishedSpans();
  const nested = call.parentSpanContext?.spanId === request?.spanContext().spanId;
  console.log(JSON.stringify({ accepted, names: [call.name, request?.name], nested, anthropic: process.env.ANTHROPIC_OPEN_TELEMETRY }));
})();`;
export const KEPT = { accepted: [true, true, false], names: ['chat gpt-4o-mini', 'request'], nested: true };

/** A provider and a collector that last for one test, and the variables that lead to them. */
export async function servers({ onTestFinished: after }, script = () => ANSWER) {
  const [provider, receiver] = await Promise.all([startProvider(script), startReceiver()]);
  after(() => Promise.all([provider.close(), receiver.close()]));
  const providerEnv = { OPENAI_BASE_URL: provider.openaiUrl, OPENAI_API_KEY: 'test' };
  return { provider, receiver, providerEnv, env: { ...providerEnv, ...receiver.env } };
}

/** A collector that lasts for one test. */
export async function collector({ onTestFinished: after }, options = {}) {
  const receiver = await startReceiver(options);
  after(receiver.close);
  return receiver;
}

/** The arguments of an app with a `tool` that answers at once, and `times`, which calls a function in one burst. */
export const toolApp = (source) => [
  '--max-old-space-size=1024',
  ...PRELOAD,
  ...evaluate(`import { wrapAgent, wrapTool } from 'spanchain';
    setTimeout(() => process.kill(process.pid, 'SIGKILL'), 80_000).unref();
    const tool = wrapTool({ name: 'echo' }, async () => 'done');
    const times = (count, call) => Promise.all(Array.from({ length: count }, (_, index) => call(index)));
    ${source}`),
];
export const CAPTURE = { OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: 'true' };
export const NO_METRICS = { OTEL_METRICS_EXPORTER: 'none' };
export const CLEAN = { code: 0, stderr: '' };

export const linesOf = (stderr) => stderr.trimEnd().split('\n');

/** The spans that these lines report as lost. The last line about a cause has its total. */
export function lostSpans(stderr) {
  const counts = stderr.matchAll(/(?:\((.*?)\)\..*Lost so far|lost in total): ([\d,]+) spans?(?:.*\((.*)\))?/g);
  const byReason = new Map([...counts].map(([, before, count, after]) => [before ?? after, count.replaceAll(',', '')]));
  return [...byReason.values()].reduce((sum, count) => sum + Number(count), 0);
}

/** The spans in the text of a saved run, with plain `attributes` and `resource`. */
export const savedSpans = (text) =>
  linesOf(text)
    .flatMap((line) => JSON.parse(line).resourceSpans ?? [])
    .flatMap(({ resource, scopeSpans }) =>
      scopeSpans.flatMap(({ scope, spans }) =>
        spans.map((span) => ({
          ...span,
          scope,
          attributes: plain(span.attributes),
          resource: plain(resource.attributes),
        })),
      ),
    );

export function appFolder({ onTestFinished: after }, files) {
  const { folder, remove } = makeApp(files);
  after(remove);
  return folder;
}
