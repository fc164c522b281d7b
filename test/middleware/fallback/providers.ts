import { FallbackMiddleware, wrapFetch } from 'spanchain';
import { provide } from '../../support/calls.js';

export const MODELS = {
  'openai-chat': 'gpt-4o-mini',
  'openai-responses': 'gpt-5-mini',
  anthropic: 'claude-sonnet-4-5',
  gemini: 'gemini-3-flash-preview',
};
export const FORMATS = Object.keys(MODELS);
export const PAIRS = FORMATS.flatMap((from) => FORMATS.filter((to) => to !== from).map((to) => [from, to]));
export const DOWN = { error: { status: 503, message: 'The first is down' } };

export const targetAt = (provider, format, model = MODELS[format]) => ({
  format,
  baseUrl: format.startsWith('openai') ? provider.openaiUrl : provider.url,
  apiKey: 'target-key',
  model,
});

/** Two strict providers, and a fetch that falls back from the first to the second. */
export async function twoProviders(to, own, others, { model = MODELS[to], inner = [], outer = [], ...options } = {}) {
  const first = await provide(own, { strict: true });
  const target = await provide(others, { strict: true });
  const fallback = new FallbackMiddleware({ targets: [targetAt(target, to, model)], ...options });
  return { first, target, fetch: wrapFetch(fetch, { middleware: [...outer, fallback, ...inner] }) };
}

/** Plays the model: two cities at once, then a third, then the answer. */
export function traveller({ text }) {
  const ask = (...cities) => cities.map((city) => ({ name: 'weather', arguments: { city } }));
  const usage = { inputTokens: 40, outputTokens: 10 };
  const reasoning = ['Let me ', 'think.'];
  if (text.includes('rain in Rome')) return { reasoning, text: ['Rain ', 'everywhere.'], usage };
  if (text.includes('rain in Bergen')) return { reasoning, toolCalls: ask('Rome'), usage };
  return { reasoning, text: ['I will ', 'look.'], toolCalls: ask('Oslo', 'Bergen'), usage };
}

/** The first provider's script, for an outage on these turns, which count from 0. */
export const downOn = (turns) => (request) => {
  const turn = ['', 'rain in Bergen', 'rain in Rome'].findLastIndex((result) => request.text.includes(result));
  return turns.includes(turn) ? DOWN : traveller(request);
};

export const eventsOf = (telemetry, name) =>
  telemetry.spans.flatMap(({ events }) => events.filter((event) => event.name === name).map((each) => each.attributes));
