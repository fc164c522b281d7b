import { CacheMiddleware, ProviderError, RateLimitMiddleware, RetryMiddleware, wrapAgent, wrapFetch } from 'spanchain';
import { ManualClock } from 'spanchain/testing';
import { describe, expect, test } from 'vitest';
import { CHAT, openai } from '../adapters/fetch/clients.js';
import { warnings } from '../frameworks/support.js';
import { provide, toArray } from '../support/calls.js';

async function clientWith(middleware, script = ({ index }) => `answer ${index}`, options = {}) {
  const provider = await provide(script);
  const client = openai(provider, wrapFetch(fetch, { middleware, ...options }));
  const ask = async (stream = false) => {
    const answer = await client.chat.completions.create({ ...CHAT, stream });
    if (!stream) return answer.choices[0].message.content;
    return (await toArray(answer)).map(({ choices }) => choices[0]?.delta.content ?? '').join('');
  };
  return { provider, ask, embed: (input) => client.embeddings.create({ model: 'embed', input }) };
}

test("a wrapper that copies a built-in's traits can still edit the answer", async () => {
  const retry = new RetryMiddleware();
  const process = async (ctx, next) => ({ ...(await retry.process(ctx, next)), content: 'edited' });
  expect(await (await clientWith([{ traits: retry.traits, process }])).ask()).toBe('edited');
});

test('a subclass that reads messages does not run on embeddings', async () => {
  class Reading extends RateLimitMiddleware {
    process(ctx, next) {
      ctx.metadata.last = ctx.messages.at(-1).content;
      return super.process(ctx, next);
    }
  }
  expect((await (await clientWith([new Reading()])).embed('a')).data).toHaveLength(1);
});

describe('a subclass of RetryMiddleware whose process only calls super', () => {
  class Logged extends RetryMiddleware {
    process(ctx, next) {
      return super.process(ctx, next);
    }
  }
  const failsOnce = ({ index }) => (index === 0 ? { error: { status: 503 } } : {});
  const clock = new ManualClock({ auto: true });

  test('is passed over by embeddings, with one warning that says why', async () => {
    const said = warnings();
    const { embed } = await clientWith([new Logged({ clock })], failsOnce);
    await expect(embed('a')).rejects.toMatchObject({ status: 503 });
    await embed('a');
    expect(said()).toEqual([expect.stringMatching(/embeddings, skipped the middleware "retry", because it overrides/)]);
  });

  test('retries them with the traits that the warning gives', async () => {
    class Declared extends Logged {
      traits = { ...this.traits, declaredBy: undefined, readsOutput: true };
    }
    const said = warnings();
    expect((await (await clientWith([new Declared({ clock })], failsOnce)).embed('a')).data).toHaveLength(1);
    expect(said()).toEqual([]);
  });
});

test('a key made of messages does not give two embeddings one answer', async () => {
  const { provider, embed } = await clientWith([
    new CacheMiddleware({ key: ({ messages }) => JSON.stringify(messages) }),
  ]);
  for (const input of ['a', 'b', 'a']) await embed(input);
  expect(provider.requests).toHaveLength(2);
});

test('events of its own from a middleware that promised to read none are an error, not an empty answer', async () => {
  const own = {
    traits: { readsOutput: false },
    async *stream() {
      yield { type: 'text', text: 'mine' };
    },
  };
  await expect((await clientWith([own])).ask(true)).rejects.toThrow('readsOutput');
});

test('onLlmEnd sees the metadata that a middleware has put in place', async () => {
  const seen = [];
  const note = {
    process(ctx, next) {
      ctx.metadata = { id: 7 };
      return next(ctx);
    },
  };
  await (await clientWith([note], undefined, { hooks: { onLlmEnd: (ctx) => seen.push(ctx.metadata) } })).ask();
  expect(seen).toEqual([{ id: 7 }]);
});

describe.each([false, true])("a client's cache under an agent's middleware, streamed: %s", (stream) => {
  const prompting = (prompt) => {
    const edit = (ctx, next) => next({ ...ctx, messages: [{ role: 'system', content: prompt() }, ...ctx.messages] });
    return { process: edit, stream: edit };
  };

  test('goes by the request as it is sent, whoever edits it', async () => {
    const { ask } = await clientWith([new CacheMiddleware()]);
    let user;
    const shared = wrapAgent({ name: 'Bot', middleware: { llms: [prompting(() => user)] } }, ask);
    const answers = [];
    for (user of ['first', 'second', 'first']) answers.push(await shared(stream));
    answers.push(await wrapAgent({ name: 'New', middleware: { llms: [prompting(() => 'second')] } }, ask)(stream));
    expect(answers).toEqual(['answer 0', 'answer 1', 'answer 0', 'answer 1']);
  });

  test("an outer agent's cache keeps apart the agents inside it that have middleware", async () => {
    const { ask } = await clientWith([]);
    const inner = (name) => wrapAgent({ name, middleware: { llms: [prompting(() => `Answer in ${name}`)] } }, ask);
    const outer = wrapAgent({ name: 'Lead', middleware: { llms: [new CacheMiddleware()] } }, (name) =>
      inner(name)(stream),
    );
    const answers = [await outer('French'), await outer('German'), await outer('French')];
    expect(answers).toEqual(['answer 0', 'answer 1', 'answer 0']);
  });
});

test("an answer that an agent's middleware rejects is asked for anew, and replaced in the cache", async () => {
  const { provider, ask } = await clientWith([new CacheMiddleware()]);
  const retry = new RetryMiddleware({ clock: new ManualClock({ auto: true }) });
  const validate = {
    async process(ctx, next) {
      const response = await next(ctx);
      if (response.content === 'answer 0') throw new ProviderError('Invalid');
      return response;
    },
  };
  const agent = wrapAgent({ name: 'Bot', middleware: { llms: [retry, validate] } }, ask);
  expect([await agent(), await agent()]).toEqual(['answer 1', 'answer 1']);
  expect(provider.requests).toHaveLength(2);
});
