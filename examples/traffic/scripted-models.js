import { weatherReply } from '../weather-agent/scripted-model.js';

const CONTEXT_CHARACTERS = 20_000;
const SUMMARY = 'The trip went to plan, apart from a day of rain and a late train home.'.split(/(?= )/);

/** Each model's usual wait, its answer, and the tokens of a prompt prefix that the provider has cached. */
const MODELS = {
  'gpt-4o-mini': { seconds: 0.15, reply: weatherReply, cached: 0 },
  'gpt-4o': { seconds: 0.35, reply: weatherReply, cached: 1024 },
  'gpt-4.1-nano': { seconds: 0.05, reply: () => ({ text: 'billing' }), cached: 0 },
  'claude-haiku-4-5': { seconds: 0.25, reply: () => ({ text: SUMMARY }), cached: 4096 },
};

/** What the dashboards should add up to. `tokens` counts every answer that was sent in full, by model. */
export const ledger = { requests: 0, abandoned: 0, tokens: new Map() };

let nanoRequests = 0;
let plannerRequests = 0;

export function trafficReply(request) {
  ledger.requests++;
  request.closedEarly.then((early) => early && ledger.abandoned++);
  return fault(request) ?? answer(request);
}

function fault({ index, body, text }) {
  if (text.length > CONTEXT_CHARACTERS) return { error: { status: 400, code: 'context_length_exceeded' } };
  if (body.model === 'gpt-4.1-mini') return { error: { status: 429, code: 'insufficient_quota' } };
  // An outage that comes and goes, for the circuit breaker.
  if (body.model === 'gpt-4.1-nano') return nanoRequests++ % 12 < 3 ? { error: { status: 500 } } : undefined;
  if (body.model === 'gpt-4o' && plannerRequests++ % 15 === 0) return { delaySeconds: 3600 };
  if (index % 11 === 7) return { error: { status: 503, code: 'overloaded' }, delaySeconds: 0.05 };
  if (index % 29 === 12) return { error: { status: 429 }, headers: { 'retry-after-ms': '300' } };
}

function answer(request) {
  const { model } = request.body;
  // It reports no tokens, so the cost leaves it out.
  if (model === 'in-house-1') return { text: 'billing', usage: null };
  const { seconds, reply, cached } = MODELS[model];
  const content = reply(request);
  const usage = {
    inputTokens: cached + Math.ceil(request.text.length / 4),
    cacheReadTokens: cached,
    outputTokens: Math.ceil(JSON.stringify(content).length / 4),
  };
  request.closedEarly.then((early) => early || book(model, usage));
  return { ...content, usage, delaySeconds: seconds * (0.5 + Math.random()), chunkDelaySeconds: 0.01 };
}

function book(model, usage) {
  const before = ledger.tokens.get(model) ?? {};
  ledger.tokens.set(
    model,
    Object.fromEntries(Object.entries(usage).map(([key, count]) => [key, count + (before[key] ?? 0)])),
  );
}
