import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createServer as createTlsServer } from 'node:tls';
import fc from 'fast-check';
import {
  buildChain,
  CacheMiddleware,
  InMemoryRecorder,
  MetricsMiddleware,
  RateLimitMiddleware,
  wrapFetch,
} from 'spanchain';
import { ManualClock } from 'spanchain/testing';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Buckets } from '../../src/middleware/rate-limit/buckets.js';
import { expectPauseByHost } from '../middleware/pause-by-host.js';
import { provide } from '../support/calls.js';
import { ROOT, runNode, script } from '../support/run-node.js';
import { CHAT, ONE_PER_FORMAT } from '../wire/sdks.js';
import { freePorts } from './programs.js';
import { startCluster, startRedis, storeOn, until } from './redis-servers.js';

/** As stored for an explicit chain, a fetched answer and a fetched stream. Every later release must read these. */
const FORMAT_1 = {
  '456fd0a60674a5dd5c849aefe982dcaeca6463a945183ffb2fd49a45d292d103':
    '{"v":1,"crc":2950946571,"pieces":[],"result":{"content":"42","toolCalls":[],"metadata":{}}}',
  '25861b3e46f20436941d569efc8f5512b79397c21dd639edcf8305abb99e0fa7': String.raw`{"v":1,"crc":3041580661,"pieces":[],"result":{"status":200,"statusText":"","headers":{"content-type":"application/json"},"body":"{\"choices\":[{\"index\":0,\"message\":{\"content\":\"Stored\"},\"finish_reason\":\"stop\"}]}"}}`,
  b85e9cb501fca5196d55ddce59d635725e2af9f528185a93b3d8a158b0244b8b: String.raw`{"v":1,"crc":1419521214,"pieces":[{"status":200,"statusText":"","headers":{"content-type":"text/event-stream"}},"data: {\"choices\":[{\"index\":0,\"delta\":{\"role\":\"assistant\",\"content\":\"Stored\"},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n"],"result":{"$type":"undefined"}}`,
};

/** A cache and a limiter on the store. `ask` gives the number of the request that answered. */
function appOn(store) {
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const recorder = new InMemoryRecorder();
  let requests = 0;
  const chain = buildChain(
    [
      new MetricsMiddleware({ recorder }),
      new CacheMiddleware({ store }),
      new RateLimitMiddleware({ maxPerSecond: 1000, store }),
    ],
    () => ({ content: String(++requests) }),
  );
  const ask = async (content = 'Hi') => Number((await chain({ messages: [{ role: 'user', content }] })).content);
  return {
    ask,
    caches: async (content) => new Set([await ask(content), await ask(content)]).size === 1,
    failures: () => recorder.measurements.flatMap(({ attributes }) => attributes['spanchain.store.name'] ?? []),
    warnings: () => warn.mock.calls.flat(),
  };
}

/** A process that uses the store, prints what it read back, and is then left to exit by itself. */
const useAndExit = (url, env = {}) =>
  runNode(
    script(`
      import { RedisStore } from 'spanchain/redis';
      const store = new RedisStore({ url: ${JSON.stringify(url)}, timeoutSeconds: 5 });
      const roundTrip = (key) => store.set(key, 'kept', 60000).then(() => store.get(key)).catch(() => 'failed');
      console.log([...new Set(await Promise.all([...'abcdefgh'].map(roundTrip)))].join());
      await store.clear().catch(() => {});
      setTimeout(() => process.exit(9), 10_000).unref();`),
    { env },
  );

/** Adds a user with no more rights than the docs give it, and returns its URL. */
async function addUser({ cli, port }, ...more) {
  const [, rights] = /ACL SETUSER app on >password (.*)/.exec(readFileSync(join(ROOT, 'docs/guides/redis.md'), 'utf8'));
  await cli('acl', 'setuser', 'app', 'on', '>p@ss/%', ...rights.split(' '), ...more);
  return `redis://app:${encodeURIComponent('p@ss/%')}@127.0.0.1:${port}`;
}

describe('the cache', () => {
  test.each(ONE_PER_FORMAT)('$name: an answer and a stream reach another store as they were', async (sdk) => {
    const redis = await startRedis();
    const reply = { reasoning: 'Hm.', text: ['Hé', 'llo 🌦'], toolCalls: [{ name: 'weather' }] };
    const { url, requests } = await provide(() => reply);
    const [a, b] = [1, 2].map(() =>
      sdk.connect(url, wrapFetch(fetch, { middleware: [new CacheMiddleware({ store: storeOn(redis) })] })),
    );
    const first = [await a.plain(), await a.frames()];
    await until(async () => (await redis.keys()).length === 2);
    expect([await b.plain(), await b.frames()]).toEqual(first);
    expect(requests).toHaveLength(2);
    for (const key of await redis.keys()) expect(Number(await redis.cli('ttl', key))).toBeCloseTo(300, -2);
  });

  test('reads keys and values of format 1', async () => {
    const redis = await startRedis();
    for (const [hash, value] of Object.entries(FORMAT_1))
      await redis.cli('set', `spanchain:default:cache:${hash}`, value);
    const store = storeOn(redis);
    const offline = async () => new Response('', { status: 400 });
    const app = CHAT.connect(
      'http://127.0.0.1:9',
      wrapFetch(offline, { middleware: [new CacheMiddleware({ store })] }),
    );
    const answers = [
      await appOn(store).ask(),
      (await app.plain()).text,
      (await app.frames())[0].choices[0].delta.content,
    ];
    expect(answers).toEqual([42, 'Stored', 'Stored']);
  });

  test.each([
    ['another version', ['set', '{"v":2,"pieces":[],"result":{"content":"7"}}']],
    ['no JSON', ['set', '{"v":1,"pie']],
    ['no string', ['lpush', 'item']],
  ])('a value that is %s is a miss, and is replaced', async (_, [command, value]) => {
    const redis = await startRedis();
    const { ask } = appOn(storeOn(redis));
    await ask();
    const key = (await redis.keys()).find((each) => each.includes(':cache:'));
    await redis.cli('del', key);
    await redis.cli(command, key, value);
    expect([await ask(), await ask()]).toEqual([2, 2]);
  });

  test('clear() removes the answers of its namespace, and nothing else', async () => {
    const redis = await startRedis();
    const [ours, theirs] = [storeOn(redis, { namespace: 'app' }), storeOn(redis, { namespace: 'app.2' })];
    await theirs.set('a', 'text', 60_000);
    await ours.take('', { tokensPerMinute: 10 }, [10]);
    await redis.cli('mset', 'app:cache:a', 1, 'session:1', 1);
    const before = await redis.keys();
    await Promise.all(Array.from({ length: 3000 }, (_, index) => ours.set(`${index}`, 'text', 60_000)));
    await new CacheMiddleware({ store: ours }).clear();
    expect([await redis.keys(), before.length]).toEqual([before, 4]);
  });
});

describe('the limiter', () => {
  test('decides as the buckets of one process do', async () => {
    const store = storeOn(await startRedis());
    // So slow that the time between two commands refills next to nothing.
    const rates = fc.record(
      { maxPerSecond: fc.constant(0.001), tokensPerMinute: fc.constant(0.01) },
      { requiredKeys: [] },
    );
    const amount = fc.constantFrom(0, 0.0031, 0.0047, 0.01);
    const adjustment = fc.record({
      refundTokens: fc.constantFrom(-0.0213, 0.0029, 1),
      pauseSeconds: fc.constantFrom(0, 0, 0, 5000),
    });
    let run = 0;
    const property = fc.asyncProperty(rates, fc.array(fc.oneof(fc.array(amount), adjustment)), async (given, steps) => {
      const key = String(run++);
      const buckets = new Buckets(given, new ManualClock());
      for (const step of steps) {
        if (!Array.isArray(step)) {
          buckets.adjust(step);
          await store.adjust(key, given, step);
          continue;
        }
        const { admitted, blocked } = buckets.take(step);
        const expected = blocked && { limit: blocked.limit, waitSeconds: expect.closeTo(blocked.waitSeconds, -1) };
        expect(await store.take(key, given, step)).toEqual({ admitted, blocked: expected, processes: 1 });
      }
    });
    await fc.assert(property, { seed: 6, numRuns: 300 });
  });

  test('gives racing connections each token once', async () => {
    const redis = await startRedis();
    const stores = [1, 2, 3, 4].map(() => storeOn(redis));
    const takes = Array.from({ length: 200 }, (_, index) => stores[index % 4].take('', { tokensPerMinute: 100 }, [40]));
    expect((await Promise.all(takes)).filter(({ admitted }) => admitted)).toHaveLength(2);
  });

  test('counts the processes that share a limit, and forgets one that has left', async () => {
    const redis = await startRedis();
    const count = async (store) => (await store.take('', { tokensPerMinute: 1 }, [1])).processes;
    const [stays, leaves] = [storeOn(redis), storeOn(redis)];
    expect([await count(stays), await count(leaves), await count(stays)]).toEqual([1, 2, 2]);
    await until(async () => (await count(stays)) === 1);
  });

  test('a refund in one process starts a call that waits in another', async () => {
    const redis = await startRedis();
    const limiter = () => [
      new RateLimitMiddleware({ tokensPerMinute: 100, estimateTokens: () => 100, store: storeOn(redis) }),
    ];
    let answer;
    buildChain(limiter(), () => new Promise((resolve) => (answer = resolve)))({});
    await until(() => answer);
    const handler = vi.fn(() => ({}));
    const waiting = buildChain(limiter(), handler)({ signal: AbortSignal.timeout(30_000) });
    await sleep(300);
    expect(handler).not.toHaveBeenCalled();
    answer({ usage: { inputTokens: 1 } });
    await waiting;
  });

  test("one host's 429 pauses that host for another process too, and no other host", async () => {
    const store = storeOn(await startRedis());
    await expectPauseByHost(() => new RateLimitMiddleware({ maxPerSecond: 100, store }));
  });

  test('a pause ends with one request, not a burst', async () => {
    const store = storeOn(await startRedis());
    const rates = { maxPerSecond: 5 };
    await store.adjust('', rates, { refundTokens: 0, pauseSeconds: 0.5 });
    expect(await store.take('', rates, [0])).toMatchObject({ admitted: 0, blocked: { limit: 'provider' } });
    expect(await until(async () => (await store.take('', rates, [0, 0, 0, 0, 0])).admitted)).toBeLessThan(5);
  });

  test('keys and rates have buckets of their own, which expire once full and hide the key', async () => {
    const redis = await startRedis();
    const store = storeOn(redis);
    for (const [key, tokensPerMinute] of [
      ['a@example.com', 60],
      ['b@example.com', 60],
      ['a@example.com', 61],
    ]) {
      expect(await store.take(key, { tokensPerMinute }, [60])).toMatchObject({ admitted: 1 });
    }
    for (const key of await redis.keys()) {
      expect(key).toMatch(/^spanchain:default:limit:v1:[\da-f]{64}$/);
      expect(Number(await redis.cli('ttl', key))).toBeCloseTo(60, -1);
    }
  });

  test.each([
    ['is from the future', ['at', 4e9, 'requests', 1], 1],
    ['is unreadable', ['at', 'x', 'requests', 'nan', 'pause', 'inf'], 2],
  ])('a bucket that %s locks nobody out', async (_, fields, admitted) => {
    const redis = await startRedis();
    const store = storeOn(redis);
    await store.take('', { maxPerSecond: 2 }, [0, 0]);
    await redis.cli('hset', (await redis.keys())[0], ...fields);
    expect(await store.take('', { maxPerSecond: 2 }, [0, 0])).toMatchObject({ admitted });
  });
});

describe('calls go on, and the store recovers by itself', () => {
  test('when Redis is down from the start', async () => {
    const redis = await startRedis();
    await redis.kill();
    const store = storeOn(redis);
    const { ask, caches, failures, warnings } = appOn(store);
    expect([await ask(), failures()]).toEqual([1, ['cache', 'rate_limit', 'cache']]);
    await expect(store.clear()).rejects.toThrow('ECONNREFUSED');
    await redis.start();
    await until(caches);
    expect(warnings()).toEqual([expect.stringMatching(/^spanchain: Redis at 127.0.0.1:\d+ failed: .*ECONNREFUSED/)]);
  });

  test('when Redis hangs: one command waits for the timeout, and the next ones not at all', async () => {
    const redis = await startRedis();
    const store = storeOn(redis, { timeoutSeconds: undefined });
    const { ask, caches, failures } = appOn(store);
    await until(caches);
    const pid = Number(/process_id:(\d+)/.exec(await redis.cli('info', 'server'))[1]);
    process.kill(pid, 'SIGSTOP');
    const timeout = await store.get('a').catch((error) => error);
    expect(timeout.message).toBe('Redis did not answer within 0.25 s');
    await expect(Promise.race([store.get('a'), sleep(0)])).rejects.toBe(timeout);
    // Long enough for a probe, and for its connection to time out.
    for (const _ of Array(35)) await ask().then(() => sleep(100));
    expect(failures().length).toBeGreaterThanOrEqual(35 * 3);
    process.kill(pid, 'SIGCONT');
    await until(caches);
    await until(async () => /connected_clients:2\b/.test(await redis.cli('info', 'clients')));
  });

  test('when Redis is full', async () => {
    const redis = await startRedis();
    const { ask, caches, warnings } = appOn(storeOn(redis));
    await ask('old');
    await redis.cli('config', 'set', 'maxmemory', 1);
    expect([await caches('new'), await ask('old')]).toEqual([false, 1]);
    expect(warnings()).toEqual([expect.stringContaining('OOM')]);
  });

  test('when Redis closes an idle connection, which is no failure', async () => {
    const redis = await startRedis();
    const { ask, failures } = appOn(storeOn(redis));
    await ask();
    await redis.cli('client', 'kill', 'type', 'normal');
    await sleep(100);
    expect([await ask(), failures()]).toEqual([1, []]);
  });

  test('when the password is wrong, which is said without showing it', async () => {
    const redis = await startRedis({ password: 'right' });
    const { caches, warnings } = appOn(storeOn({ url: redis.url.replace('right', 'secret') }));
    expect(await caches()).toBe(false);
    expect(warnings()).toEqual([expect.stringMatching(/^(?!.*secret).*WRONGPASS/)]);
  });
});

describe('a process exits by itself', () => {
  test('with a user, a password and a database, and after Redis has gone', async () => {
    const redis = await startRedis({ password: 'admin' });
    const url = `${await addUser(redis)}/3`;
    expect(await useAndExit(url)).toMatchObject({ stdout: 'kept\n', stderr: '', code: 0 });
    expect(await storeOn({ url }).take('', { tokensPerMinute: 1 }, [1])).toMatchObject({ admitted: 1 });
    expect(await redis.cli('-n', 3, 'dbsize')).toBe('1');
    await redis.kill();
    expect(await useAndExit(url)).toMatchObject({ stdout: 'failed\n', code: 0 });
  });

  test('to a host that routes by SNI', async () => {
    const names = [];
    const SNICallback = (name, done) => done(new Error(`No route ${names.push(name)}`));
    const router = createTlsServer({ SNICallback }).listen(0, 'localhost');
    onTestFinished(() => void router.close());
    await once(router, 'listening');
    await useAndExit(`rediss://localhost:${router.address().port}`);
    expect(names).toEqual(['localhost']);
  });

  test('over TLS, where the certificate is checked', async () => {
    const folder = mkdtempSync(join(tmpdir(), 'spanchain-tls-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const [key, cert] = ['key.pem', 'cert.pem'].map((name) => join(folder, name));
    const request = 'req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1';
    execFileSync('openssl', [...request.split(' '), '-keyout', key, '-out', cert], { stdio: 'ignore' });
    const [port] = await freePorts(1);
    await startRedis({
      args: ['--tls-port', port, '--tls-cert-file', cert, '--tls-key-file', key, '--tls-auth-clients', 'no'],
    });
    const url = `rediss://127.0.0.1:${port}`;
    expect(await useAndExit(url, { NODE_EXTRA_CA_CERTS: cert })).toMatchObject({ stdout: 'kept\n', code: 0 });
    expect(await useAndExit(url)).toMatchObject({
      stdout: 'failed\n',
      stderr: expect.stringContaining('certificate'),
      code: 0,
    });
  });
});

test('2,000 cached questions at once are all hits, though the app is too busy to read the answers in time', async () => {
  const store = storeOn(await startRedis());
  const questions = [...Array(2000).keys()].map(String);
  const first = appOn(store);
  for (let at = 0; at < questions.length; at += 100) await Promise.all(questions.slice(at, at + 100).map(first.ask));
  store.close();

  const { ask, failures } = appOn(store);
  const answers = Promise.all(questions.map(ask));
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1200);
  await answers;
  expect(failures()).toEqual([]);
  expect(await ask('new')).toBe(1);
});

test('on a Cluster, keys spread over the masters, clear() finds them all, and a failover fails no call', async () => {
  const { masters, replica } = await startCluster('p@ss');
  const urls = await Promise.all(
    [...masters, replica].map((node) => addUser(node, '+cluster|slots', '+asking', '+readonly')),
  );
  expect(await useAndExit(urls[0])).toMatchObject({ stdout: 'kept\n', stderr: '', code: 0 });
  const store = storeOn({ url: urls[0] });
  const { caches, failures } = appOn(store);
  const prompts = [...'abcdefghijklmnopqrst'];
  const cachesAll = async () => (await Promise.all(prompts.map(caches))).every(Boolean);
  const holding = (kind) =>
    Promise.all(masters.map(async (node) => (await node.keys()).some((key) => key.includes(kind))));

  expect(await cachesAll()).toBe(true);
  for (const key of prompts)
    expect(await store.take(key, { tokensPerMinute: 1 }, [1, 1])).toMatchObject({ admitted: 1 });
  expect([await holding(':cache:'), failures()]).toEqual([[true, true, true], []]);
  await store.clear();
  expect([await holding(':cache:'), await holding(':limit:')]).toEqual([Array(3).fill(false), Array(3).fill(true)]);

  // The very node that the URL names.
  await masters[0].kill();
  await until(cachesAll);
  expect(await replica.cli('info', 'replication')).toContain('role:master');
  expect(failures()).not.toEqual([]);
});
