/* Each check says whether something holds for the app of app.js. */
const ANSWER = 'Rain in Oslo.';
const REQUEST = { model: 'gpt-4o-mini', messages: [{ role: 'user', content: 'Weather in Oslo?' }] };
/** Taken before any subject starts, so it stands for one that is not the global, such as undici's. */
const OWN_FETCH = fetch;

const chat = (openai) => openai.chat.completions.create(REQUEST);
const stream = (openai, more) => openai.chat.completions.create({ ...REQUEST, stream: true, ...more });

async function textOf(chunks) {
  let text = '';
  for await (const { choices } of chunks) text += choices[0]?.delta.content ?? '';
  return text;
}

const hasSpan = (call) => async (app) => (await app.spansOf(() => call(app))).length === 1;

const hasAttribute =
  (pattern, call = chat) =>
  async ({ openai, spansOf }) => {
    const spans = await spansOf(() => call(openai));
    return spans.some(({ attributes }) => Object.keys(attributes).some((name) => pattern.test(name)));
  };

const hasMetric =
  (name) =>
  async ({ openai, spansOf, metricNames }) => {
    await spansOf(() => chat(openai));
    return (await metricNames()).includes(name);
  };

export const CHECKS = {
  'A chat call has a span': hasSpan(({ openai }) => chat(openai)),
  'A Responses call has a span': hasSpan(({ openai }) =>
    openai.responses.create({ model: 'gpt-4o-mini', input: 'Hi' }),
  ),
  'An image call has a span': hasSpan(({ openai }) => openai.images.generate({ model: 'dall-e-3', prompt: 'Rain' })),
  'A stream that is read to its end has a span': hasSpan(async ({ openai }) => textOf(await stream(openai))),
  'A stream that is left by `break` ends its span': hasSpan(async ({ openai }) => {
    for await (const _ of await stream(openai)) break;
  }),
  'An ES module is traced with no further setup': hasSpan(async ({ options }) => {
    const { OpenAI } = await import('openai');
    return chat(new OpenAI(options));
  }),
  'A client with a `fetch` of its own is traced': hasSpan(({ openai }) =>
    chat(openai.withOptions({ fetch: OWN_FETCH })),
  ),
  'The span has tokens': hasAttribute(/input_tokens|token_count/),
  'The span of a stream that asks for usage has tokens': hasAttribute(/input_tokens|token_count/, async (openai) =>
    textOf(await stream(openai, { stream_options: { include_usage: true } })),
  ),
  'The span has a cost': hasAttribute(/cost/),
  'The span has the prompt, by default': hasAttribute(/input[._]messages|prompt\./),
  'There is a metric of tokens': hasMetric('gen_ai.client.token.usage'),
  'There is a metric of duration': hasMetric('gen_ai.client.operation.duration'),
  '`withResponse()` works on a plain call': async ({ openai }) => (await chat(openai).withResponse()).response.ok,
  '`withResponse()` works on a stream': async ({ openai }) =>
    (await textOf((await stream(openai).withResponse()).data)) === ANSWER,
  '`stream.tee()` works': async ({ openai }) => {
    const texts = await Promise.all((await stream(openai)).tee().map(textOf));
    return texts.every((text) => text === ANSWER);
  },
  '`chat.completions.stream()` works': async ({ openai }) =>
    (await openai.chat.completions.stream(REQUEST).finalContent()) === ANSWER,
};
