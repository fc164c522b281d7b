// Checks on the backends after the examples have run. `stack:check` and `test:stack` both use them.
import assert from 'node:assert/strict';
import { calcPrice } from '@pydantic/genai-prices';
import { EVENT, EVENT_ATTRIBUTE } from '../../src/telemetry/events.js';
import { type JaegerSpan, queryPrometheus, searchJaeger, type View } from './backends.js';
import { targetsOn } from './dashboards.js';

/**
 * Checks that Jaeger has the trace of `npm start`, with its nested chain spans and its events. Returns the trace's id.
 */
export async function checkExampleTrace(jaeger: string, service: string): Promise<string> {
  const [spans = []] = await searchJaeger(jaeger, { service });
  assert.ok(spans[0], `Jaeger has no trace of ${service}`);

  const pathTo = ({ operationName, references }: JaegerSpan): string => {
    const parent = spans.find(({ spanID }) => spanID === references[0]?.spanID);
    return parent ? `${pathTo(parent)} > ${operationName}` : operationName;
  };
  const count = (...names: string[]) =>
    spans.filter((span) => pathTo(span) === ['invoke_agent WeatherAgent', ...names].join(' > ')).length;
  const call = ['chat gpt-4o-mini', 'middleware cache'];
  const attempt = [...call, 'middleware retry', 'middleware rate_limit'];
  assert.deepEqual(
    {
      turns: count(...call),
      attempts: count(...attempt),
      forecasts: count('execute_tool get_forecast'),
      callsInTools: count('execute_tool suggest_clothes', ...call),
      attemptsInTools: count('execute_tool suggest_clothes', ...attempt),
    },
    { turns: 3, attempts: 4, forecasts: 2, callsInTools: 2, attemptsInTools: 1 },
  );

  const events = spans.flatMap(({ logs }) =>
    logs.map(({ fields }) => Object.fromEntries(fields.map(({ key, value }) => [key, value]))),
  );
  const event = (name: string) => events.find((fields) => fields.event === name);
  assert.ok(event(EVENT.cacheHit), 'The trace has no cache hit');
  assert.equal(event(EVENT.retry)?.[EVENT_ATTRIBUTE.retryAttempt], 1, 'The trace has no retry with its number');
  assert.ok(Number(event(EVENT.rateLimitWait)?.[EVENT_ATTRIBUTE.rateLimitWait]) > 0, 'The trace has no timed wait');
  return spans[0].traceID;
}

/** Every Prometheus query of the dashboards draws something above 0, under a legend with no blank in it. */
export async function checkPanels(prometheus: string, view: View): Promise<void> {
  for (const target of targetsOn('prometheus')) {
    const drawn = await queryPrometheus(prometheus, target, view);
    const name = `Query ${target.refId} of the panel "${target.title}"`;
    assert.ok(Math.max(...Object.values(drawn).flat()) > 0, `${name} shows nothing`);
    for (const legend of Object.keys(drawn)) assert.match(legend, /^\w(.*\w)?$/, `${name} has the legend "${legend}"`);
  }
}

/** Each legend of a panel, with the sum of what is drawn under it. */
export async function readPanel(prometheus: string, title: string, view: View): Promise<Record<string, number>> {
  const targets = targetsOn('prometheus').filter((target) => target.title === title);
  assert.ok(targets.length > 0, `There is no panel "${title}"`);
  const drawn = await Promise.all(targets.map((target) => queryPrometheus(prometheus, target, view)));
  return Object.fromEntries(drawn.flatMap(Object.entries).map(([legend, numbers]) => [legend, sum(numbers)]));
}

/** The dashboards' totals equal what `npm run traffic` printed: what the app and the provider counted for themselves. */
export async function checkTotals(prometheus: string, view: View, output: string): Promise<void> {
  const lines = output.matchAll(/(\S+): (\d+) input tokens \((\d+) cached\), (\d+) output tokens/g);
  const served = [...lines].map(([, model = '', ...counts]) => {
    const [input = 0, cached = 0, output = 0] = counts.map(Number);
    const price = calcPrice({ input_tokens: input, cache_read_tokens: cached, output_tokens: output }, model);
    return { model, input, cached, output, cost: price?.total_price ?? Number.NaN };
  });
  const total = (key: 'input' | 'cached' | 'output' | 'cost') => sum(served.map((model) => model[key]));
  const tokens = { input: total('input'), output: total('output') };

  const printed = (pattern: RegExp) => Number(pattern.exec(output)?.[1]);

  const expected = {
    'Agent runs': { runs: printed(/(\d+) agent runs/) },
    Tokens: tokens,
    'Tokens by type': tokens,
    'Prompt-cache hit rate': { cached: total('cached') / total('input') },
    Cost: { cost: total('cost') },
    'Cost by model': Object.fromEntries(served.map(({ model, cost }) => [model, cost])),
  };
  for (const [title, numbers] of Object.entries(expected)) {
    assert.deepEqual({ [title]: rounded(await readPanel(prometheus, title, view)) }, { [title]: rounded(numbers) });
  }

  const count = async (title: string, legend = /./) =>
    sum(Object.entries(await readPanel(prometheus, title, view)).map(([name, n]) => (legend.test(name) ? n : 0)));
  const attempts =
    (await count('Cache lookups', /miss|bypass/)) + (await count('Retries')) + (await count('Fallbacks'));
  assert.deepEqual(
    {
      requests: attempts - (await count('Circuit breaker', /rejected/)),
      timeouts: await count('Timeouts'),
      refused: await count('Circuit breaker', /nano.*rejected/),
      turnedAway: await count('Rate-limit rejections'),
      storeFailures: await count('Store failures'),
    },
    {
      requests: printed(/(\d+) requests/),
      timeouts: printed(/left (\d+)/),
      refused: printed(/refused (\d+)/),
      turnedAway: printed(/turned away: (\d+)/),
      storeFailures: printed(/its store: (\d+)/),
    },
  );
}

const sum = (numbers: number[]) => numbers.reduce((total, number) => total + number, 0);

/** Rounded, because Prometheus adds the prices up in a different order. */
const rounded = (numbers: Record<string, number>) =>
  Object.fromEntries(Object.entries(numbers).map(([key, number]) => [key, number.toFixed(10)]));
