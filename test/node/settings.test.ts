import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { loadConfig } from '../../src/node/settings/load-config.js';
import { settingWarnings } from '../../src/node/settings/setting-warnings.js';
import { readSettings, SETTINGS } from '../../src/node/settings/settings.js';
import { startGrpcReceiver } from '../support/otlp-receiver.js';
import { PRELOAD, ROOT, runNode, script } from '../support/run-node.js';
import { ANSWER, ASK, appFolder, INPUT, servers } from './apps.js';

const app = (source = 'await ask();') => [...PRELOAD, ...script(`${ASK} ${source}`)];

describe('reading SPANCHAIN_*', () => {
  test('takes values as people type them', () => {
    const env = {
      SPANCHAIN_PRINT: ' True\r',
      SPANCHAIN_CHAIN_SPANS: 'OFF',
      SPANCHAIN_MAX_RETRIES: '0',
      SPANCHAIN_CONFIG: ' ',
    };
    expect(readSettings({ ...env, SPANCHAIN_MAX_PER_SECOND: '0.5', SPANCHAIN_STATSD_URL: 'UDP://host:1' })).toEqual({
      print: true,
      chainSpans: false,
      maxRetries: 0,
      maxPerSecond: 0.5,
      statsdUrl: 'udp://host:1',
    });
  });

  test.for([
    ['SPANCHAIN_PRINT', 'maybe', "true or false, but is 'maybe'"],
    ['SPANCHAIN_MAX_RETRIES', '1.5', "a whole number, 0 or more, but is '1.5'"],
    ['SPANCHAIN_CACHE_TTL_SECONDS', '5m', "a number above 0, but is '5m'"],
    ['SPANCHAIN_MAX_PER_SECOND', '0', "a number above 0, but is '0'"],
    ['SPANCHAIN_STATSD_URL', 'host:8125', "a URL like udp://host:8125, but is 'host:8125'"],
    ['SPANCHAIN_REDIS_URL', 'http://u:p@ss@host', "a URL like redis://host:6379, but is 'http://***@host'"],
  ])('refuses %s=%s', ([name, value, rule]) => {
    expect(() => readSettings({ [name]: value })).toThrow(`${name} must be ${rule}`);
  });

  test('refuses a StatsD dialect that there is not', () => {
    expect(() => readSettings({ SPANCHAIN_STATSD_URL: 'udp://host?dialect=datadog' })).toThrow(
      "SPANCHAIN_STATSD_URL: dialect must be one of statsd, dogstatsd, telegraf, but is 'datadog'",
    );
  });

  test.for([
    ['absent.mjs', 'SPANCHAIN_CONFIG must be the path of a module'],
    ['named.mjs', 'its default export must be an object, but is undefined'],
  ])('refuses the config %s', ([file, message], context) => {
    const folder = appFolder(context, { 'named.mjs': 'export const a = 1;' });
    expect(() => loadConfig(join(folder, file))).toThrow(message);
  });

  test('warns of an exporter that would be passed over in silence', () => {
    expect(settingWarnings({ OTEL_TRACES_EXPORTER: 'OTLP, jaeger', OTEL_METRICS_EXPORTER: 'prometheus' })).toEqual([
      "OTEL_TRACES_EXPORTER: 'jaeger' is ignored. The exporters are otlp, console, zipkin, none.",
    ]);
  });

  test.for([
    ['OTEL_SDK_DISABLED', '1', 'False'],
    ['OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT', 'yes', 'SPAN_ONLY'],
    ['OTEL_LOG_LEVEL', 'warning', 'WARN'],
    ['OTEL_TRACES_SAMPLER', '0.1', 'parentbased_traceidratio'],
    ['OTEL_EXPORTER_OTLP_TRACES_TIMEOUT', '5s', ' 5000\r'],
    ['OTEL_METRIC_EXPORT_INTERVAL', '0', '1'],
    ['OTEL_BSP_MAX_QUEUE_SIZE', '10k', '10000'],
  ])('warns that %s=%s is ignored', ([name, wrong, right]) => {
    expect(settingWarnings({ [name]: wrong })).toEqual([expect.stringContaining(`${name}: '${wrong}' is ignored`)]);
    expect(settingWarnings({ [name]: right })).toEqual([]);
  });

  test('warns of a header written as in HTTP, and does not show it', () => {
    expect(settingWarnings({ OTEL_EXPORTER_OTLP_HEADERS: 'a=b,Authorization: Basic aHVudGVyMg==' })).toEqual([
      'OTEL_EXPORTER_OTLP_HEADERS: a header is not sent. Write each as name=value, with commas between them.',
    ]);
    expect(settingWarnings({ OTEL_EXPORTER_OTLP_HEADERS: 'a = b, Authorization=Basic aHVudGVyMg==,' })).toEqual([]);
  });

  test('docs/reference/settings.md has a row for each setting, with an example that is taken, and names no other', () => {
    const page = readFileSync(join(ROOT, 'docs/reference/settings.md'), 'utf8');
    const rows = [...page.matchAll(/^\| `(SPANCHAIN_\w+)` \| `(.+?)` \|/gm)].map(([, name, example]) => [
      name,
      example,
    ]);
    const names = Object.values(SETTINGS).map(({ name }) => name);
    expect(rows.map(([name]) => name)).toEqual(names);
    expect(Object.keys(readSettings(Object.fromEntries(rows)))).toEqual(Object.keys(SETTINGS));
    expect(new Set(page.match(/SPANCHAIN_\w+/g))).toEqual(new Set(names));
  });
});

describe.concurrent('SPANCHAIN_* under the preload', () => {
  test('chains the config, then cache, retry and rate limit', async (context) => {
    const failFirst = ({ index }) =>
      index === 0 ? { error: { status: 503 }, headers: { 'retry-after-ms': '1' } } : ANSWER;
    const { provider, receiver, env } = await servers(context, failFirst);
    const cwd = appFolder(context, {
      'config.mjs': `import { emit } from 'spanchain';
        export default { middleware: [{ name: 'mine', process: (ctx, next) => (emit(ctx, 'seen'), next(ctx)) }] };`,
      'app.mjs': `import 'spanchain/register'; import 'spanchain'; ${ASK} console.log(await ask(), await ask());`,
    });
    const settings = {
      SPANCHAIN_CONFIG: 'config.mjs',
      SPANCHAIN_CACHE_TTL_SECONDS: '60',
      SPANCHAIN_MAX_RETRIES: '1',
      SPANCHAIN_MAX_PER_SECOND: '100',
      SPANCHAIN_CHAIN_SPANS: 'true',
      SPANCHAIN_PROPAGATE: 'true',
    };
    expect(await runNode(['app.mjs'], { cwd, env: { ...env, ...settings } })).toMatchObject({
      stdout: 'Hello Hello\n',
      stderr: '',
    });

    expect(provider.requests.map(({ headers }) => 'traceparent' in headers)).toEqual([true, true]);
    const links = receiver.spans.map(({ name }) => name.replace(/middleware |chat /, '')).join(' ');
    expect(links).toMatch(/^(attempt rate.limit ){2}retry cache mine gpt-4o-mini cache mine gpt-4o-mini$/);
    expect(receiver.spans.at(-1).events.map(({ name }) => name)).toEqual(['seen', 'spanchain.cache.hit']);
    expect(receiver.total('gen_ai.client.token.usage', INPUT)).toBe(20);
  });

  test('applies with OTEL_SDK_DISABLED, and warns of a misspelt name', async (context) => {
    const { provider, receiver, env } = await servers(context);
    const settings = { OTEL_SDK_DISABLED: 'TRUE', SPANCHAIN_CACHE_TTL_SECONDS: '60', SPANCHAIN_RETRIES: '2' };
    const { stderr } = await runNode(app('await ask(); await ask();'), { env: { ...env, ...settings } });
    expect([provider.requests.length, receiver.requests.length]).toEqual([1, 0]);
    expect(stderr).toMatch(/^spanchain: SPANCHAIN_RETRIES is not a setting.*SPANCHAIN_MAX_RETRIES.*\n$/);
  });

  test.for([
    { query: '', end: '', type: 'ms' },
    { query: '?dialect=DogStatsD', end: 'setInterval(() => {}, 1000); process.kill(process.pid);', type: 'h' },
  ])('sends to StatsD as well as OTLP: $query', async ({ query, end, type }, context) => {
    const { receiver, env } = await servers(context);
    const lines = [];
    const socket = createSocket('udp4', (datagram) => lines.push(String(datagram))).bind(0, '127.0.0.1');
    context.onTestFinished(() => socket.close());
    await once(socket, 'listening');
    // Nothing comes between the tool's end and the app's.
    const source = `import { wrapTool } from 'spanchain'; await wrapTool({ name: 'last' }, ask)(); ${end}`;
    const SPANCHAIN_STATSD_URL = `udp://127.0.0.1:${socket.address().port}${query}`;
    await runNode(app(source), { env: { ...env, SPANCHAIN_STATSD_URL } });

    await expect.poll(() => lines.join('\n')).toContain('gen_ai.tool.name:last');
    expect(lines.join('\n')).toContain(`gen_ai.client.token.usage:20|${type}|`);
    expect(receiver.total('gen_ai.client.token.usage', INPUT)).toBe(20);
  });

  test.for([
    [{ SPANCHAIN_MAX_RETRIES: 'many' }, "SPANCHAIN_MAX_RETRIES must be a whole number, 0 or more, but is 'many'"],
    [{ SPANCHAIN_CONFIG: 'waits.mjs' }, 'it must not use top-level await'],
    [{ OTEL_EXPORTER_OTLP_ENDPOINT: 'collector:4318' }, 'OTEL_EXPORTER_OTLP_ENDPOINT must be a URL like'],
  ])('fails before the app starts: %o', async ([env, message], context) => {
    const cwd = appFolder(context, { 'waits.mjs': 'export default await {};' });
    const result = await runNode(app(`console.log('started')`), { cwd, env });
    expect(result).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining(message) });
  });
});

describe.concurrent('OTEL_*', () => {
  test('names the service after the app, and keeps the command line out', async (context) => {
    const { receiver, env } = await servers(context);
    const cwd = appFolder(context, {
      'package.json': '\uFEFF{ "name": "helpdesk" }',
      'src/app.mjs': `${ASK} await ask();`,
    });
    await runNode([...PRELOAD, 'src/app.mjs', '--key=hunter2'], { cwd, env });
    expect(receiver.spans[0].resource).toMatchObject({
      'service.name': 'helpdesk',
      'service.instance.id': expect.stringMatching(/^[\da-f-]{36}$/),
      'host.name': expect.any(String),
      'process.pid': expect.any(Number),
    });
    expect(receiver.requests.map(({ body }) => body).join()).not.toContain('hunter2');
  });

  test('follows service name, attributes, headers, compression and temporality', async (context) => {
    const { receiver, env } = await servers(context);
    const standard = {
      OTEL_SERVICE_NAME: 'billing',
      OTEL_RESOURCE_ATTRIBUTES: 'team=blue',
      OTEL_EXPORTER_OTLP_HEADERS: 'x-key=abc',
      OTEL_EXPORTER_OTLP_COMPRESSION: 'gzip',
      OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE: 'delta',
    };
    await runNode(app('await ask(); process.exit();'), { env: { ...env, ...standard } });
    expect(receiver.spans[0].resource).toMatchObject({ 'service.name': 'billing', team: 'blue' });
    expect(receiver.requests[0].headers).toMatchObject({ 'x-key': 'abc', 'content-encoding': 'gzip' });
    expect(receiver.metric('gen_ai.client.token.usage', INPUT)).toMatchObject([
      { value: 20, aggregationTemporality: 1 },
    ]);
  });

  test('follows the protocol', async (context) => {
    const { receiver, env } = await servers(context);
    await runNode(app(), { env: { ...env, OTEL_EXPORTER_OTLP_PROTOCOL: 'http/protobuf' } });
    const sent = receiver.requests.map(({ headers, body }) => [headers['content-type'], body.includes('gpt-4o-mini')]);
    expect(sent).toEqual(Array(2).fill(['application/x-protobuf', true]));
  });

  test('follows the protocol to gRPC', async (context) => {
    const { providerEnv } = await servers(context);
    const grpc = await startGrpcReceiver();
    context.onTestFinished(grpc.close);
    const result = await runNode(app('await ask(); process.exit();'), { env: { ...providerEnv, ...grpc.env } });
    expect(result).toMatchObject({ code: 0, stderr: '' });
    expect(grpc.requests.map(({ method, body }) => [method, body.includes('gpt-4o-mini')]).sort()).toEqual([
      ['MetricsService/Export', true],
      ['TraceService/Export', true],
    ]);
  });

  test('follows the sampler, which metrics ignore', async (context) => {
    const { receiver, env } = await servers(context);
    await runNode(app(), { env: { ...env, OTEL_TRACES_SAMPLER: 'always_off' } });
    expect([receiver.spans.length, receiver.total('gen_ai.client.token.usage', INPUT)]).toEqual([0, 20]);
  });

  test.for([{}, { OTEL_PROPAGATORS: 'baggage' }])('keeps diagnostics off stdout: %o', async (other, context) => {
    const { env } = await servers(context);
    const source = `import { diag } from '@opentelemetry/api'; diag.debug('seen'); diag.verbose('unseen'); await ask();
      console.log(process.env.OTEL_LOG_LEVEL);`;
    const { stdout, stderr } = await runNode(app(source), { env: { ...env, ...other, OTEL_LOG_LEVEL: 'Debug' } });
    expect(stdout).toBe('Debug\n');
    expect(stderr.match(/\w*seen/g)).toEqual(['seen']);
  });

  test('says that variables which the app loads itself come too late, and applies none', async (context) => {
    const { receiver, env } = await servers(context);
    const { receiver: late } = await servers(context);
    const source = `Object.assign(process.env, { OTEL_EXPORTER_OTLP_ENDPOINT: '${late.url}', SPANCHAIN_PRINT: '1' });
      await ask(); await ask();`;
    const { stderr } = await runNode(app(source), { env });
    expect(stderr).toMatch(
      /^spanchain: the app set OTEL_EXPORTER_OTLP_ENDPOINT, SPANCHAIN_PRINT after .*--env-file.*\n$/,
    );
    expect([receiver.spans.length, late.requests.length]).toEqual([2, 0]);
  });

  test('follows the choice of exporters', async (context) => {
    const { receiver, env } = await servers(context);
    const exporters = { OTEL_TRACES_EXPORTER: 'console, otlp', OTEL_METRICS_EXPORTER: 'none' };
    const { stdout } = await runNode(app(), { env: { ...env, ...exporters } });
    expect(stdout).toContain("name: 'chat gpt-4o-mini'");
    expect(receiver.requests.map(({ path }) => path)).toEqual(['/v1/traces']);
  });
});

describe.concurrent('startTelemetry', () => {
  test('flushes on demand, starts once and stops for good', async (context) => {
    const { receiver, env } = await servers(context);
    const source = `import { instrument } from 'spanchain'; import { startTelemetry } from 'spanchain/node'; ${ASK}
      instrument();
      const telemetry = startTelemetry({ serviceName: 'coded' });
      await ask();
      await telemetry.flush();
      if (process.argv[1] === 'kill') process.kill(process.pid, 'SIGKILL');
      await ask();
      await startTelemetry().shutdown();
      console.log(await ask(), process.listenerCount('SIGTERM'));`;

    expect(await runNode([...script(source), 'kill'], { env })).toMatchObject({ signal: 'SIGKILL' });
    expect(receiver.spans.map(({ resource }) => resource['service.name'])).toEqual(['coded']);
    expect(await runNode(script(source), { env })).toMatchObject({ stdout: 'Hello 0\n', stderr: '' });
    expect([receiver.spans.length, receiver.total('gen_ai.client.token.usage', INPUT)]).toEqual([3, 60]);
  });

  test('refuses a wrong option', async () => {
    const { startTelemetry } = await import('spanchain/node');
    expect(() => startTelemetry({ print: 'yes' })).toThrow("startTelemetry: print must be true or false, but is 'yes'");
    expect(() => startTelemetry({ service: 'a' })).toThrow("there is no option 'service'");
  });
});
