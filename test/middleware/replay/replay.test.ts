import { existsSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import fc from 'fast-check';
import { buildChain, buildStreamChain, ProviderError, ReplayMiddleware, ToolError, wrapTool } from 'spanchain';
import { describe, expect, test, vi } from 'vitest';
import { drain, entriesIn, newPath } from './support.js';

const unreachable = () => expect.unreachable('the call was made');
const toolOf = (path, mode, fn = unreachable, options = {}) =>
  wrapTool({ name: 'look', middleware: [new ReplayMiddleware({ path, mode, ...options })] }, fn);
const request = (content) => ({ agentName: 'Bot', messages: [{ role: 'user', content }], config: { model: 'm' } });
const counter = (start) => async () => start++;
const stored = (path) => entriesIn(path).map(({ request, result }) => `${request.args[0]}${result}`);

describe('modes', () => {
  test('equal calls replay in order, and one more is a miss', async () => {
    const path = newPath();
    const live = toolOf(path, 'record', counter(1));
    for (const city of 'aba') await live(city);
    const replayed = toolOf(path, 'replay');
    expect([await replayed('b'), await replayed('a'), await replayed('a')]).toEqual([2, 1, 3]);
    await expect(replayed('a')).rejects.toThrow(`${path} has this call 2 times, but this run makes it more often`);
  });

  test('equal calls that overlap replay in the order of their starts, however they ended', async () => {
    const endings = fc.shuffledSubarray([0, 1, 2, 3], { minLength: 4 });
    const property = fc.asyncProperty(endings, fc.constantFrom('auto', 'record'), async (order, mode) => {
      const path = newPath();
      await toolOf(path, 'auto', counter(9))(mode === 'record' ? 'a' : 'b');
      const finish = [];
      const live = toolOf(path, mode, () => new Promise((resolve) => finish.push(resolve)));
      const calls = order.map(() => live('a'));
      await vi.waitUntil(() => finish.length === 4, { interval: 1 });
      for (const index of order) {
        finish[index](index);
        await calls[index];
      }
      const replayed = toolOf(path, 'replay');
      expect(await Promise.all(order.map(() => replayed('a')))).toEqual([0, 1, 2, 3]);
      expect(entriesIn(path)).toHaveLength(mode === 'record' ? 4 : 5);
    });
    await fc.assert(property, { seed: 1, numRuns: 30 });
  });

  test('auto is the default, and adds only what the file lacks', async () => {
    const path = newPath();
    await toolOf(pathToFileURL(path), undefined, counter(1))('a');
    const again = toolOf(pathToFileURL(path).href, undefined, counter(2));
    expect([await again('a'), await again('b'), await again('a'), await again('a')]).toEqual([1, 2, 3, 4]);
    expect(stored(path)).toEqual(['a1', 'b2', 'a3', 'a4']);
  });

  test('record replaces the entries of the calls that it makes, in place, and keeps the rest', async () => {
    const path = newPath();
    const first = toolOf(path, 'record', counter(1));
    for (const city of 'abaca') await first(city);
    const second = toolOf(path, 'record', counter(6));
    for (const city of 'aa') await second(city);
    expect(stored(path)).toEqual(['a6', 'b2', 'c4', 'a7']);
  });

  test('two recorders of one file keep each other’s entries', async () => {
    const path = newPath();
    await toolOf(path, 'auto', counter(0))('a');
    const [one, two] = [toolOf(path, 'record', counter(1)), toolOf(path, 'auto', counter(5))];
    await one('b');
    await two('c');
    await one('a');
    expect(stored(path)).toEqual(['a2', 'b1', 'c5']);
  });

  test('replay makes no file, and says that there is none', async () => {
    const path = newPath();
    await expect(toolOf(path, 'replay')('a')).rejects.toThrow(`The recording ${path} does not exist.`);
    expect(existsSync(path)).toBe(false);
  });
});

describe('a miss', () => {
  test('shows where the nearest entry differs, far into a long prompt', async () => {
    const path = newPath();
    const long = (day) => `${'Be brief. '.repeat(50)}Today is ${day}.\nGo on.${' And on.'.repeat(50)}`;
    const live = buildChain([new ReplayMiddleware({ path })], () => ({ content: 'ok' }));
    for (const text of ['Hello', long('Monday'), 'Be brief.']) await live(request(text));

    const chain = buildChain([new ReplayMiddleware({ path, mode: 'replay' })], unreachable);
    const { message } = await chain(request(long('Friday'))).catch((error) => error);
    const excerpt = (day) => `… Be brief. Be brief. Today is ${day}.\\nGo on. And on. And on. And on. And on. An…`;
    expect(message.split('\n')).toEqual([
      `The recording ${path} has no entry for this call. The nearest, on line 3, differs in:`,
      `  messages[0].content: recorded ${excerpt('Monday')}, now ${excerpt('Friday')}`,
      "Record the call with mode 'auto' or 'record'.",
    ]);
  });

  test('tells a stream from a plain call', async () => {
    const path = newPath();
    await buildChain([new ReplayMiddleware({ path })], () => ({ content: 'ok' }))(request('Hi'));
    const [error] = await drain(
      buildStreamChain([new ReplayMiddleware({ path, mode: 'replay' })], unreachable)(request('Hi')),
    );
    expect(error.message).toContain('streaming: recorded false, now true');
  });
});

describe('streams of a chain', () => {
  const events = [
    { type: 'reasoning', text: 'Hm.' },
    { type: 'text', text: 'Snow' },
    { type: 'tool_call', id: 'c1', name: 'look', argumentsDelta: '{"a":1}' },
    { type: 'done', response: { usage: { inputTokens: 4, outputTokens: 2 } } },
  ];
  const chainOf = (path, mode, handler = unreachable) =>
    buildStreamChain([new ReplayMiddleware({ path, mode })], handler);
  async function* whole() {
    yield* events;
  }

  test('a whole one is recorded though its reader stops at done', async () => {
    const path = newPath();
    const live = [];
    for await (const event of chainOf(path, 'record', whole)(request('Hi'))) {
      live.push(event);
      if (event.type === 'done') break;
    }
    expect(live).toHaveLength(4);
    expect(await drain(chainOf(path, 'replay')(request('Hi')))).toEqual(live);
  });

  test('a failure comes after the same events', async () => {
    const path = newPath();
    const error = new ProviderError('Overloaded', { status: 529, code: 'overloaded', retryAfterSeconds: 3 });
    async function* failing() {
      yield events[1];
      throw error;
    }
    await drain(chainOf(path, 'record', failing)(request('Hi')));
    expect(await drain(chainOf(path, 'replay')(request('Hi')))).toStrictEqual([events[1], error]);
  });

  test('a break closes the source, and an abort stops a replay', async () => {
    const path = newPath();
    const closed = vi.fn();
    async function* watched() {
      try {
        yield* events;
      } finally {
        closed();
      }
    }
    for await (const event of chainOf(path, 'record', watched)(request('Hi'))) if (event.type === 'text') break;
    expect(closed).toHaveBeenCalledOnce();
    expect(entriesIn(path)).toMatchObject([{ pieces: events.slice(0, 2), unfinished: true }]);

    const controller = new AbortController();
    const replayed = chainOf(path, 'replay')({ ...request('Hi'), signal: controller.signal });
    expect((await replayed.next()).value).toEqual(events[0]);
    controller.abort();
    await expect(replayed.next()).rejects.toBe(controller.signal.reason);
  });
});

describe('tools', () => {
  test('any plain value comes back equal', async () => {
    const value = fc.anything({
      withBigInt: true,
      withDate: true,
      withMap: true,
      withSet: true,
      withTypedArray: true,
      withUnicodeString: true,
    });
    const property = fc.asyncProperty(value, value, async (argument, result) => {
      const path = newPath();
      await toolOf(path, 'record', async () => result)(argument);
      expect(await toolOf(path, 'replay')(argument)).toEqual(result);
    });
    await fc.assert(property, { seed: 5, numRuns: 150 });
  });

  test('what the app later does to a result or an argument is not recorded', async () => {
    const path = newPath();
    const result = await toolOf(path, 'record', async (list) => ({ count: list.push('b') }))(['a']);
    result.count = 0;
    expect(await toolOf(path, 'replay')(['a'])).toEqual({ count: 2 });
  });

  test('a generator gives its items and its return value again', async () => {
    const path = newPath();
    const streaming = (mode, fn) =>
      wrapTool({ name: 'look', streaming: true, middleware: [new ReplayMiddleware({ path, mode })] }, fn)();
    await drain(
      streaming('record', async function* () {
        yield* ['a', { type: 'done' }, 'b'];
        return 3;
      }),
    );
    const replayed = streaming('replay', unreachable);
    const steps = [await replayed.next(), await replayed.next(), await replayed.next(), await replayed.next()];
    expect(steps.map(({ value }) => value)).toEqual(['a', { type: 'done' }, 'b', 3]);
  });

  test.each([
    [new ToolError('Try again', { cause: new TypeError('fetch failed') })],
    [new RangeError('No such city')],
    [Object.assign(new Error('Gone'), { code: 'ENOENT' })],
    ['a string'],
  ])('throws %s again', async (error) => {
    const path = newPath();
    await expect(toolOf(path, 'record', () => Promise.reject(error))()).rejects.toBe(error);
    expect(await toolOf(path, 'replay')().catch((thrown) => thrown)).toStrictEqual(error);
  });

  test("an error of the app's own class keeps its name and plain fields, but not the request in it", async () => {
    class HttpError extends Error {
      status = 502;
      request = { headers: { authorization: 'MARKER' } };
    }
    const path = newPath();
    await expect(toolOf(path, 'record', () => Promise.reject(new HttpError('Bad')))()).rejects.toThrow('Bad');
    await expect(toolOf(path, 'replay')()).rejects.toMatchObject({ name: 'HttpError', message: 'Bad', status: 502 });
    expect(JSON.stringify(entriesIn(path))).not.toContain('MARKER');
  });

  test('a credential in the arguments is not stored, and need not match', async () => {
    const path = newPath();
    await toolOf(path, 'record', async ({ apiKey }) => `used ${apiKey}`)({ city: 'Oslo', apiKey: 'MARKER-12345' });
    expect(await toolOf(path, 'replay')({ city: 'Oslo', apiKey: 'test' })).toBe('used [redacted]');
    expect(JSON.stringify(entriesIn(path))).not.toContain('MARKER');
  });

  test('an aborted call is not recorded', async () => {
    const path = newPath();
    const controller = new AbortController();
    const abortive = async ({ signal }) => {
      controller.abort();
      signal.throwIfAborted();
    };
    await expect(toolOf(path, 'record', abortive)({ signal: controller.signal })).rejects.toThrow('aborted');
    expect(existsSync(path)).toBe(false);
  });

  test('arguments that are no data need a key', async () => {
    const path = newPath();
    const key = ({ args }) => args[0];
    await expect(toolOf(path, 'auto')('Oslo', () => {})).rejects.toThrow(
      'A function cannot be stored. Give it a `key`',
    );
    await toolOf(path, 'record', counter(7), { key })('Oslo', () => {});
    expect(await toolOf(path, 'replay', unreachable, { key })('Oslo', Date.now())).toBe(7);
    const other = wrapTool(
      { name: 'other', middleware: [new ReplayMiddleware({ path, mode: 'replay', key })] },
      unreachable,
    );
    await expect(other('Oslo')).rejects.toThrow('of.toolName: recorded "look", now "other"');
  });

  test('a result that is no data is refused', async () => {
    await expect(toolOf(newPath(), 'record', async () => new Response())()).rejects.toThrow(
      "cannot record this call's answer: An instance of Response cannot be stored",
    );
  });
});

test.each([
  [undefined, 'ReplayMiddleware: options must be an object, but is undefined'],
  [{}, 'ReplayMiddleware: path must be a string with text, but is undefined'],
  [{ path: 'a', mode: 'Replay ' }, "mode must be one of auto, record, replay, but is 'Replay '"],
  [{ path: 'a', key: 'id' }, "key must be a function, but is 'id'"],
  [{ file: 'a' }, "there is no option 'file'"],
])('refuses the options %j', (options, message) => {
  expect(() => new ReplayMiddleware(options)).toThrow(message);
});
