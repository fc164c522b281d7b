// `npm run stack:check`: runs the examples against a running compose stack, and reads everything back as a user would.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs, promisify } from 'node:util';
import { errorMessage } from '../../src/core/errors.js';
import { getJson, type View } from './backends.js';
import { checkExampleTrace, checkPanels, checkTotals } from './checks.js';
import { dashboards, interpolate, targetsOn } from './dashboards.js';

/** How often each step is tried, a second apart, because data takes a moment to pass through the Collector. */
const TRIES = 20;
const STEP_SECONDS = 15;
const nowSeconds = () => Math.ceil(Date.now() / 1000);

async function step(claim: string, check: () => Promise<unknown>, tries = TRIES): Promise<void> {
  try {
    await check();
    console.log(`ok    ${claim}`);
  } catch (cause) {
    if (tries === 1) throw new Error(`${claim}\n${errorMessage(cause)}`, { cause });
    await sleep(1000);
    await step(claim, check, tries - 1);
  }
}

async function runExample(args: string[], service: string, collector: string): Promise<string> {
  const inherited = Object.entries(process.env).filter(([name]) => !/^(OTEL|SPANCHAIN)_/.test(name));
  const env = { ...Object.fromEntries(inherited), OTEL_SERVICE_NAME: service, OTEL_EXPORTER_OTLP_ENDPOINT: collector };
  return (await promisify(execFile)(process.execPath, args, { env })).stdout;
}

/** Queries through the data source's plugin, because that is the part that a newer Jaeger breaks. */
async function checkTraceTables(grafana: string, service: string): Promise<void> {
  for (const { title, ...target } of targetsOn('jaeger')) {
    const query = { ...JSON.parse(interpolate(JSON.stringify(target), { service })), datasource: { uid: 'jaeger' } };
    const { results } = await getJson<{ results: Record<string, { frames?: { data: { values: unknown[][] } }[] }> }>(
      `${grafana}/api/ds/query`,
      { from: 'now-15m', to: 'now', queries: [query] },
    );
    assert.ok(results[target.refId]?.frames?.[0]?.data.values[0]?.length, `The panel "${title}" lists no trace`);
  }
}

async function main(): Promise<void> {
  const { collector, jaeger, grafana } = parseArgs({
    options: {
      collector: { type: 'string', default: 'http://127.0.0.1:4318' },
      jaeger: { type: 'string', default: 'http://127.0.0.1:16686' },
      grafana: { type: 'string', default: `http://127.0.0.1:${process.env.GRAFANA_PORT || 3000}` },
    },
  }).values;
  const prometheus = `${grafana}/api/datasources/proxy/uid/prometheus`;
  // Unique service names, so that earlier runs add nothing to the totals.
  const fromSeconds = nowSeconds() - STEP_SECONDS;
  const agent = `check-agent-${fromSeconds}`;
  const traffic = `check-traffic-${fromSeconds}`;
  const view = (): View => ({
    fromSeconds,
    toSeconds: nowSeconds() + STEP_SECONDS,
    stepSeconds: STEP_SECONDS,
    variables: { service: traffic },
  });

  await step('Grafana answers', () => getJson(`${grafana}/api/health`), 1);
  await step('The Collector takes OTLP', () => getJson(`${collector}/v1/traces`, {}));
  await step('Grafana has the dashboards', () =>
    Promise.all(dashboards.map(({ uid }) => getJson(`${grafana}/api/dashboards/uid/${uid}`))),
  );
  await runExample(['examples/weather-agent/start.js'], agent, collector);
  await step("Jaeger has the example's trace", () => checkExampleTrace(jaeger, agent));
  const output = await runExample(['examples/traffic/start.js', '--seconds=10'], traffic, collector);
  await step('The totals equal what the traffic spent', () => checkTotals(prometheus, view(), output));
  await step('Every metric panel has data', () => checkPanels(prometheus, view()));
  await step('Every trace panel has data', () => checkTraceTables(grafana, traffic));
}

await main().catch((error) => {
  console.error(`FAIL  ${errorMessage(error)}`);
  console.error('Start the stack with `docker compose up -d --wait`; see its logs with `docker compose logs`.');
  process.exitCode = 1;
});
