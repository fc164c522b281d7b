import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { deadEndpoint, startGrpcReceiver } from '../support/otlp-receiver.js';
import { runNode, startNode } from '../support/run-node.js';
import { CAPTURE, CLEAN, collector, linesOf, NO_METRICS, toolApp } from './apps.js';

const countIn = ({ requests }, text) =>
  requests.reduce((sum, { body }) => sum + body.toString('latin1').split(text).length - 1, 0);

describe.concurrent('every span arrives', () => {
  test.for([
    { name: 'of 3,000 tool calls at once', count: 3000, requests: 6, variables: {} },
    { name: 'in batches of one', count: 100, requests: 100, variables: { OTEL_BSP_MAX_EXPORT_BATCH_SIZE: '1' } },
  ])('$name', async ({ count, requests, variables }, context) => {
    const receiver = await collector(context);
    const env = { ...receiver.env, ...NO_METRICS, ...variables };
    expect(await runNode(toolApp(`await times(${count}, tool);`), { env })).toMatchObject(CLEAN);
    expect([receiver.spans.length, receiver.requests.length]).toEqual([count, requests]);
  });

  test.for([
    { name: 'by default', maxBytes: undefined },
    { name: 'at a lower limit', maxBytes: 300_000 },
  ])('of 70 calls of 64 kB over gRPC, $name', async ({ maxBytes }, context) => {
    const receiver = await startGrpcReceiver({ maxBytes });
    context.onTestFinished(receiver.close);
    const env = { ...receiver.env, ...NO_METRICS, ...CAPTURE, OTEL_EXPORTER_OTLP_TIMEOUT: '20000' };
    expect(await runNode(toolApp(`await times(70, () => tool('-'.repeat(64_000)));`), { env })).toMatchObject(CLEAN);
    expect(countIn(receiver, 'execute_tool echo')).toBe(70);
    expect(countIn(receiver, '-'.repeat(64_000))).toBe(70);
    expect(Math.max(...receiver.requests.map(({ body }) => body.length))).toBeLessThan(2 ** 20);
  });

  test('over gRPC to an address that only the proxy can reach', async (context) => {
    const receiver = await startGrpcReceiver();
    const proxy = createServer().on('connect', async (_, client) => {
      // The tunnel is still opening when the exit looks for the collector.
      await sleep(400);
      const server = connect(receiver.port, '127.0.0.1').on('error', () => {});
      client.on('error', () => server.destroy()).write('HTTP/1.1 200 OK\r\n\r\n');
      client.pipe(server).pipe(client);
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    context.onTestFinished(() => void [receiver.close(), proxy.close()]);
    const env = {
      ...receiver.env,
      OTEL_EXPORTER_OTLP_ENDPOINT: await deadEndpoint(),
      OTEL_EXPORTER_OTLP_TIMEOUT: '20000',
      https_proxy: `http://127.0.0.1:${proxy.address().port}`,
      ...{ grpc_proxy: undefined, no_proxy: undefined, no_grpc_proxy: undefined },
    };
    expect(await runNode(toolApp('await tool();'), { env })).toMatchObject(CLEAN);
    expect(countIn(receiver, 'execute_tool echo')).toBe(1);
  });

  test('with all its fields, and with every string well formed', async (context) => {
    const receiver = await collector(context);
    const source = `import { createTraceState, metrics, ROOT_CONTEXT, trace } from '@opentelemetry/api';
      const half = 'a😀😀'.slice(0, 4);
      const attributes = { [half]: half, list: [half] };
      const remote = { traceId: 'a'.repeat(32), spanId: 'b'.repeat(16), traceFlags: 1, traceState: createTraceState('k=v') };
      const options = { kind: 2, attributes, startTime: [5, 1], links: [{ context: remote, attributes }] };
      const span = trace.getTracer(half).startSpan(half, options, trace.setSpanContext(ROOT_CONTEXT, remote));
      span.addEvent(half, attributes).setStatus({ code: 2, message: half }).end([7, 2]);
      metrics.getMeter(half).createCounter('count', { description: half }).add(3, attributes);`;
    expect(await runNode(toolApp(source), { env: receiver.env })).toMatchObject(CLEAN);

    const text = 'a😀\uFFFD';
    const attributes = { [text]: text, list: [text] };
    const remote = { traceId: 'a'.repeat(32), traceState: 'k=v' };
    expect(receiver.spans).toMatchObject([
      {
        ...remote,
        parentSpanId: 'b'.repeat(16),
        name: text,
        scope: text,
        kind: 3,
        startTimeUnixNano: '5000000001',
        endTimeUnixNano: '7000000002',
        attributes,
        events: [{ name: text, attributes }],
        links: [{ ...remote, spanId: 'b'.repeat(16) }],
        status: { code: 2, message: text },
      },
    ]);
    expect(receiver.metric('count')).toMatchObject([{ value: 3, attributes }]);
    expect(countIn(receiver, '\\ud')).toBe(0);
  });
});

describe.concurrent('what is lost is counted, and said once with its remedy', () => {
  test('a partial success', async (context) => {
    const rejected = { '/v1/traces': { rejectedSpans: '2' }, '/v1/metrics': { rejectedDataPoints: 1 } };
    const answer = ({ path }) => ({
      status: 200,
      body: { partialSuccess: { ...rejected[path], errorMessage: 'too old' } },
    });
    const { env } = await collector(context, { answer });
    const { stderr } = await runNode(toolApp('await times(30, tool);'), {
      env: { ...env, OTEL_BSP_MAX_EXPORT_BATCH_SIZE: '10' },
    });
    expect(linesOf(stderr)).toEqual([
      expect.stringMatching(
        /rejected some of the data: too old\)\. Check .* Lost so far: 6 spans and 1 metric point\.$/,
      ),
    ]);
  });

  test.for(['http/json', 'http/protobuf'])(
    "a backend's UI, which answers %s with a page",
    async (protocol, context) => {
      const ui = createServer((request, response) =>
        request.resume().on('end', () => response.end('<!doctype html><html>')),
      );
      await once(ui.listen(0, '127.0.0.1'), 'listening');
      context.onTestFinished(() => void ui.close());
      const env = {
        OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${ui.address().port}`,
        OTEL_EXPORTER_OTLP_PROTOCOL: protocol,
      };
      const { stderr } = await runNode(toolApp('await times(3, tool);'), { env });
      expect(linesOf(stderr)).toEqual([
        expect.stringMatching(/a web page\)\. Set .* not to its UI\. Lost so far: 3 spans and \d+ metric points?\.$/),
      ]);
    },
  );

  test('a backend that takes no JSON, and no metrics', async (context) => {
    const { env } = await collector(context, { answer: ({ path }) => ({ status: path === '/v1/traces' ? 415 : 404 }) });
    const { stderr } = await runNode(toolApp('await times(600, tool);'), { env });
    expect(linesOf(stderr).sort()).toEqual([
      expect.stringMatching(/send metrics .*HTTP 404.*OTEL_METRICS_EXPORTER=none.* \d+ metric points?\.$/),
      expect.stringMatching(/send traces .*HTTP 415.*OTEL_EXPORTER_OTLP_PROTOCOL=http\/protobuf.* 600 spans\.$/),
    ]);
  });

  test('a span that is too large even alone, which takes no other with it', async (context) => {
    const receiver = await collector(context, { answer: ({ body }) => body.length > 20_000 && { status: 413 } });
    const source = `await times(50, (index) => tool('-'.repeat(index === 7 ? 30_000 : 1000)));`;
    const { stderr } = await runNode(toolApp(source), { env: { ...receiver.env, ...CAPTURE } });
    expect(receiver.spans).toHaveLength(49);
    expect(linesOf(stderr)).toEqual([expect.stringMatching(/HTTP 413.*maxContentBytes.* 1 span\.$/)]);
  });

  test('a queue that is full at OTEL_BSP_MAX_QUEUE_SIZE, and the wait at exit', async (context) => {
    const { env } = await collector(context, { status: null });
    const limits = { OTEL_BSP_MAX_QUEUE_SIZE: '25', OTEL_BSP_MAX_EXPORT_BATCH_SIZE: '10' };
    const { stderr } = await runNode(toolApp('await times(100, tool);'), { env: { ...env, ...limits, ...NO_METRICS } });
    expect(linesOf(stderr)).toEqual([
      expect.stringMatching(/full at OTEL_BSP_MAX_QUEUE_SIZE=25\)\. Raise .* 75 spans\.$/),
      expect.stringMatching(/no answer within 1.5 s\)\. Check .* 25 spans\.$/),
    ]);
  });

  test('a certificate file that is missing, also under OTEL_LOG_LEVEL=debug', async (context) => {
    const { env } = await collector(context);
    const settings = { OTEL_EXPORTER_OTLP_CERTIFICATE: 'absent.pem', OTEL_LOG_LEVEL: 'debug' };
    const { stderr } = await runNode(toolApp('await tool();'), { env: { ...env, ...settings } });
    expect(linesOf(stderr).filter((line) => /certificate/i.test(line))).toEqual([
      expect.stringMatching(/^spanchain: .*root certificate file.*OTEL_EXPORTER_OTLP_CERTIFICATE/),
    ]);
  });
});

describe.concurrent("gRPC's RESOURCE_EXHAUSTED", () => {
  const field = (number, bytes) => Buffer.concat([Buffer.from([(number << 3) | 2, bytes.length]), Buffer.from(bytes)]);
  const detail = (type, value) =>
    field(3, Buffer.concat([field(1, `type.googleapis.com/google.rpc.${type}`), field(2, value)]));
  const QUOTA = detail('QuotaFailure', []);
  const retryAfter = (seconds) => detail('RetryInfo', field(1, [8, seconds]));

  /** Refuses the first request with these details, and takes any later one. */
  async function send(context, details) {
    const status = Buffer.concat([Buffer.from([8, 8]), ...details]).toString('base64');
    const error = {
      'grpc-status': '8',
      'grpc-message': 'over quota',
      ...(details.length > 0 && { 'grpc-status-details-bin': status }),
    };
    const times = [];
    const receiver = await startGrpcReceiver({
      refuse: () => (times.push(performance.now()) === 1 ? error : undefined),
    });
    context.onTestFinished(receiver.close);
    const env = { ...receiver.env, ...NO_METRICS, OTEL_EXPORTER_OTLP_TIMEOUT: '20000' };
    const { stderr } = await runNode(toolApp('await tool();'), { env });
    return { stderr, times, arrived: countIn(receiver, 'execute_tool echo') };
  }

  test.for([
    { name: 'no details', details: [] },
    { name: 'other details', details: [QUOTA] },
    { name: 'details that are cut short', details: [retryAfter(1).subarray(0, -2)] },
  ])('is final with $name', async ({ details }, context) => {
    const { stderr, times } = await send(context, details);
    expect(times).toHaveLength(1);
    expect(linesOf(stderr)).toEqual([expect.stringMatching(/RESOURCE_EXHAUSTED: over quota.*your quota.* 1 span\.$/)]);
  });

  test('is retried with RetryInfo, no sooner than that asks', async (context) => {
    const { stderr, times, arrived } = await send(context, [QUOTA, retryAfter(1)]);
    expect([stderr, times.length, arrived]).toEqual(['', 2, 1]);
    expect(times[1] - times[0]).toBeGreaterThan(990);
  });
});

describe.concurrent('a late event loop is not a dead peer', () => {
  test.skipIf(process.platform === 'win32')('a process that is suspended in its wait at exit', async (context) => {
    const answer = async () => {
      app.child.kill('SIGSTOP');
      await sleep(2000);
      app.child.kill('SIGCONT');
      await sleep(100);
    };
    const { env } = await collector(context, { answer });
    const app = startNode(toolApp('await tool();'), { env: { ...env, ...NO_METRICS } });
    expect(await app.done).toMatchObject(CLEAN);
  });

  test('an app that blocks while a recorder flushes at a signal', async () => {
    const source = `import { instrument } from 'spanchain'; import { setTimeout as sleep } from 'node:timers/promises';
      async function flush() {
        await sleep(1);
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2000);
        for (let step = 0; step < 3; step++) await sleep(10);
        console.log('flushed');
      }
      instrument({ recorder: { record() {}, flush } });
      setInterval(() => {}, 1000);
      process.kill(process.pid, 'SIGTERM');`;
    expect(await runNode(toolApp(source))).toMatchObject({ stdout: 'flushed\n', signal: 'SIGTERM' });
  });
});
