import { CacheMiddleware, callOf, wrapFetch } from 'spanchain';
import { expect, test } from 'vitest';
import { provide } from '../../support/calls.js';
import { post } from './clients.js';

/** JavaScript reads both as the second. */
const [ODD, EVEN] = ['9007199254740993', '9007199254740992'];

const request = (fields, content = 'Hi') =>
  `{"model":"m",${fields},"messages":[{"role":"user","content":${JSON.stringify(content)}}]}`;

async function send(middleware, ...bodies) {
  const provider = await provide(() => 'Hello');
  const wrapped = wrapFetch(fetch, { middleware: [middleware] });
  for (const body of bodies) await (await post(wrapped, `${provider.openaiUrl}/chat/completions`, body)).text();
  return provider.requests.map(({ text }) => text);
}

test.each(['"seed":#', '"seed" :\n  -#', '"ids":[#]', '"ids":[1, #]', `"seed":${ODD},"ids":[#]`])(
  'the cache tells requests apart by a long integer: %j',
  async (fields) => {
    const [odd, even] = [ODD, EVEN].map((digits) => request(fields.replace('#', digits)));
    expect(await send(new CacheMiddleware(), odd, even, odd, even)).toEqual([odd, even]);
  },
);

test.each([
  [request('"seed":1', `a "list", ${ODD}`), null],
  [request(`"seed":${ODD}`, `id: ${EVEN}`), [ODD, EVEN]],
  [request('"top_p":0.12345678901234567'), null],
])('%s keeps the digits that its stored key has', async (body, expected) => {
  let exact = 'not asked';
  const process = (ctx, next) => {
    exact = callOf(ctx).identity(ctx).exact;
    return next(ctx);
  };
  await send({ process }, body);
  expect(exact).toEqual(expected);
});

test('an edit of the messages leaves the long integers as they were, and text as it is given', async () => {
  const fields = `"seed":${ODD},"ids":[-${ODD},18446744073709551615]`;
  const content = `"\\ ${EVEN}`;
  const edit = { process: (ctx, next) => next({ ...ctx, messages: [{ role: 'user', content }] }) };
  expect(await send(edit, request(fields, ODD))).toEqual([request(fields, content)]);
});

test('an edit that drops an integer does not give its digits to one that rounds alike', async () => {
  const first = `{"role":"user","content":"Old","order":${ODD}},`;
  const kept = `{"role":"user","content":"New"}],"seed":${EVEN}}`;
  const trim = { process: (ctx, next) => next({ ...ctx, messages: ctx.messages.slice(1) }) };
  expect(await send(trim, `{"model":"m","messages":[${first}${kept}`)).toEqual([`{"model":"m","messages":[${kept}`]);
});
