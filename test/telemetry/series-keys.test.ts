/** `OtelRecorder` caches the keys of metric series inside the SDK's private fields. The numbers must be the SDK's own. */
import { createAllowListAttributesProcessor, MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import fc from 'fast-check';
import { OtelRecorder } from 'spanchain';
import { expect, test, vi } from 'vitest';

const COUNTER = { name: 'apples', kind: 'counter', unit: '1', description: 'Apples' } as const;
const HISTOGRAM = { ...COUNTER, name: 'weights', kind: 'histogram' } as const;

class Reader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

function newSdk({ readers: count = 1, views = [] } = {}) {
  const readers = Array.from({ length: count }, () => new Reader());
  const meterProvider = new MeterProvider({ readers, views });
  const points = async () =>
    (await readers[0].collect()).resourceMetrics.scopeMetrics
      .flatMap(({ metrics }) => metrics)
      .flatMap(({ descriptor, dataPoints }) =>
        dataPoints.map((each) => [descriptor.name, each.attributes, each.value]),
      );
  return { meterProvider, points, recorder: new OtelRecorder({ meterProvider }) };
}

/** The SDK makes each key with `JSON.stringify`. */
function keysMadeBy(record: () => void): number {
  const stringify = vi.spyOn(JSON, 'stringify');
  record();
  const count = stringify.mock.calls.length;
  stringify.mockRestore();
  return count;
}

test.each([
  ['one reader', 1, COUNTER],
  ['two readers', 2, HISTOGRAM],
])('with %s, the key of a series is made once, also across collections', async (_, readers, metric) => {
  const { recorder, points } = newSdk({ readers });
  const record = (kind: string) => keysMadeBy(() => recorder.record(metric, 1, { kind }));
  record('red');
  expect([record('green') > 0, record('green'), record('red')]).toEqual([true, 0, 0]);
  await points();
  expect([record('green'), record('red')]).toEqual([0, 0]);
});

test('any attributes give the same points as they do with the SDK alone', async () => {
  const value = fc.constantFrom('1', 1, true, 'true', '', 0, undefined, ['1'], [], [1, 1]);
  const attributes = fc.dictionary(fc.constantFrom('a', 'b', 'c'), value, { noNullPrototype: true });
  const steps = fc.array(fc.option(attributes, { freq: 20 }), { minLength: 60, maxLength: 120 });
  const view = { instrumentName: '*', attributesProcessors: [createAllowListAttributesProcessor(['a', 'b'])] };
  const property = fc.asyncProperty(steps, fc.constantFrom([], [view]), async (all, views) => {
    const [ours, alone] = [newSdk({ views }), newSdk({ views })];
    const counter = alone.meterProvider.getMeter('app').createCounter(COUNTER.name);
    for (const [index, step] of [...all, null].entries()) {
      if (!step) expect(await ours.points()).toEqual(await alone.points());
      else
        for (const add of [counter.add.bind(counter), ours.recorder.record.bind(ours.recorder, COUNTER)])
          add(index, step);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 30 });
});

test('an array that is changed in place starts a new series', async () => {
  const { recorder, points } = newSdk();
  const kinds = ['red'];
  recorder.record(COUNTER, 1, { kinds });
  kinds.push('green');
  recorder.record(COUNTER, 2, { kinds });
  expect((await points()).map(([, , value]) => value)).toEqual([1, 2]);
});

test.each([
  ['no private fields', undefined],
  ['private fields of another shape', { _backingStorages: 1 }],
  [
    'frozen fields',
    { _deltaMetricStorage: Object.freeze(Object.create({ _activeCollectionStorage: { _hash() {} }, collect() {} })) },
  ],
])('an instrument with %s still records', (_, _writableMetricStorage) => {
  const add = vi.fn();
  const meterProvider = { getMeter: () => ({ createCounter: () => ({ add, _writableMetricStorage }) }) };
  new OtelRecorder({ meterProvider }).record(COUNTER, 3, { kind: 'red' });
  expect(add.mock.calls).toEqual([[3, { kind: 'red' }]]);
});
