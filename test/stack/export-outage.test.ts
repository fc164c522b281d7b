import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { appFolder, CLEAN, collector, linesOf, lostSpans, NO_METRICS, toolApp } from '../node/apps.js';
import { deadEndpoint, startGrpcReceiver } from '../support/otlp-receiver.js';
import { ROOT, runNode, startNode } from '../support/run-node.js';

/** The app then runs until the test ends it. */
const STAY = `setInterval(() => {}, 1000); console.log('ready');`;

// These mostly wait, so they all run at once.
describe.concurrent('a collector in trouble', () => {
  test.for([5, 15])(
    'is down for %i s: 20,000 spans arrive, though the app ends as it returns',
    async (seconds, context) => {
      const url = await deadEndpoint();
      const app = startNode(toolApp(`await times(20_000, tool); ${STAY}`), {
        env: { OTEL_EXPORTER_OTLP_ENDPOINT: url },
      });
      await app.printed('ready');
      await sleep(seconds * 1000);
      const receiver = await collector(context, { port: Number(new URL(url).port) });
      app.child.kill('SIGTERM');

      expect(lostSpans((await app.done).stderr)).toBe(0);
      expect(receiver.spans).toHaveLength(20_000);
      expect(new Set(receiver.spans.map(({ spanId }) => spanId)).size).toBe(20_000);
    },
  );

  test('is down over gRPC, whose exporter does not retry by itself', async (context) => {
    const url = await deadEndpoint();
    const grpc = { OTEL_EXPORTER_OTLP_ENDPOINT: url, OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc', no_grpc_proxy: '127.0.0.1' };
    const source = `import { startTelemetry } from 'spanchain/node';
      await tool(); await startTelemetry().flush(); ${STAY}`;
    const app = startNode(toolApp(source), { env: { ...grpc, ...NO_METRICS } });
    await app.printed('ready');
    await sleep(2000);
    const receiver = await startGrpcReceiver({ port: Number(new URL(url).port) });
    context.onTestFinished(receiver.close);
    await expect.poll(() => receiver.requests.length, { timeout: 60_000 }).toBe(1);
    app.child.kill('SIGTERM');
    expect(linesOf((await app.done).stderr)).toEqual([expect.stringMatching(/ECONNREFUSED.*_HEADERS\.$/)]);
  });

  test('asks for a pause that is longer than the exporter waits, and gets it', async (context) => {
    const times = [];
    const answer = () => times.push(Date.now()) === 1 && { status: 429, headers: { 'retry-after': '11' } };
    const receiver = await collector(context, { answer });
    const env = { ...receiver.env, ...NO_METRICS, OTEL_BSP_SCHEDULE_DELAY: '1' };
    const app = startNode(toolApp(`await tool(); ${STAY}`), { env });
    await expect.poll(() => receiver.spans.length, { timeout: 60_000 }).toBe(1);
    app.child.kill('SIGTERM');
    expect(lostSpans((await app.done).stderr)).toBe(0);
    expect(times[1] - times[0]).toBeGreaterThan(10_000);
  });

  test('stays down past OTEL_BSP_EXPORT_TIMEOUT: said while the app runs, and the total at its end', async () => {
    const limits = { OTEL_BSP_EXPORT_TIMEOUT: '1', OTEL_EXPORTER_OTLP_TIMEOUT: '500', OTEL_BSP_SCHEDULE_DELAY: '1' };
    const source = `await times(5, tool);
      const alive = setInterval(() => {}, 1000);
      const { warn } = console;
      await new Promise((said) => { console.warn = (line) => said(warn(line)); });
      await times(3, tool);
      clearInterval(alive);`;
    const env = { OTEL_EXPORTER_OTLP_ENDPOINT: await deadEndpoint(), ...limits, ...NO_METRICS };
    expect(linesOf((await runNode(toolApp(source), { env })).stderr)).toEqual([
      expect.stringMatching(/\(ECONNREFUSED\)\. Check .* Lost so far: 5 spans\.$/),
      'spanchain: lost in total: 8 spans (ECONNREFUSED).',
    ]);
  });

  test('is slow: the exit waits for as long as answers come', async (context) => {
    let answers = 0;
    const receiver = await collector(context, { answer: () => sleep(answers++ < 8 ? 0 : 2000) });
    const env = { ...receiver.env, ...NO_METRICS, OTEL_BSP_MAX_EXPORT_BATCH_SIZE: '1' };
    expect(await runNode(toolApp('await times(24, tool);'), { env })).toMatchObject(CLEAN);
    expect(receiver.spans).toHaveLength(24);
  });

  test.for([
    { name: 'while the app runs', end: 'await new Promise((resolve) => setTimeout(resolve, 3000)); await tool();' },
    { name: 'while the app exits', end: 'await tool(); process.exit();' },
  ])('is out of reach since the thread fails $name', async ({ end }, context) => {
    const { env } = await collector(context);
    const cwd = appFolder(context, {});
    const copy = join(cwd, 'node_modules/spanchain');
    rmSync(copy);
    for (const name of ['dist', 'package.json']) cpSync(join(ROOT, name), join(copy, name), { recursive: true });
    rmSync(join(copy, 'dist/node/export/thread/worker.js'));

    const { code, stderr } = await runNode(toolApp(`await tool(); ${end}`), { cwd, env: { ...env, ...NO_METRICS } });
    expect(code).toBe(0);
    expect(linesOf(stderr)).toEqual([expect.stringMatching(/the export thread failed: .* 2 spans\.$/)]);
  });
});
