import { setTimeout as sleep } from 'node:timers/promises';
import Anthropic from '@anthropic-ai/sdk';
import OpenAI from 'openai';
import { RateLimitMiddleware, recordScore, withAttributes, withoutCache, wrapAgent, wrapTool } from 'spanchain';
import { createWeatherAgent } from '../weather-agent/agent.js';

const CITIES = ['Oslo', 'Lisbon', 'Sapporo', 'Bergen', 'Nairobi'];
const TENANTS = ['north', 'south'];

// RetryMiddleware does the retrying.
const openai = new OpenAI({ maxRetries: 0 });
const anthropic = new Anthropic({ maxRetries: 0 });

const weather = createWeatherAgent(openai);
const planner = createWeatherAgent(openai, { name: 'TripPlanner', model: 'gpt-4o' });

const summarize = wrapAgent({ name: 'Summarizer' }, (content) =>
  anthropic.messages
    .stream({ model: 'claude-haiku-4-5', max_tokens: 200, messages: [{ role: 'user', content }] })
    .finalText(),
);

// This model's quota is used up, so a fallback target answers. If `n` asks for several answers, the target is skipped.
const shorten = wrapAgent({ name: 'Summarizer' }, (content, n) =>
  openai.chat.completions.create({ model: 'gpt-4.1-mini', n, messages: [{ role: 'user', content }] }),
);

// It pays twice for one answer, which is a finding.
const doubleCheck = wrapAgent({ name: 'Checker' }, async (content) => {
  const ask = () =>
    withoutCache(() => openai.chat.completions.create({ model: 'gpt-4o-mini', messages: [{ role: 'user', content }] }));
  await ask();
  await ask();
});

const classify = wrapAgent({ name: 'Classifier' }, (model, content) =>
  openai.chat.completions.create({ model, messages: [{ role: 'user', content }] }),
);

const tally = { runs: 0, failed: 0, refused: 0, turnedAway: 0, storeFailures: 0 };

// A rate limit with no queue, and a shared store that is down.
async function down() {
  tally.storeFailures++;
  throw new Error('The store is down');
}
const oneAtATime = new RateLimitMiddleware({ maxConcurrent: 1, maxQueue: 0, store: { take: down, adjust: down } });
const bookSeat = wrapTool({ name: 'book_seat', middleware: [oneAtATime] }, () => sleep(100));
const book = wrapAgent({ name: 'Booker' }, bookSeat);

/** Returns the run's error, if it had one. */
async function attempt(run) {
  tally.runs++;
  try {
    await run;
  } catch (error) {
    tally.failed++;
    return error;
  }
}

/** One of everything, so that even the shortest traffic fills every panel. */
function round(number) {
  const [city, other] = [number, number + 1].map((index) => CITIES[index % CITIES.length]);
  const popular = `I am in ${city} tomorrow. What should I pack?`;
  recordScore({ name: 'thumbs', value: number % 4 === 3 ? 0 : 1, agentName: 'Summarizer' });
  return Promise.all([
    attempt(classify('in-house-1', `Ticket ${number}`)),
    // Two concurrent runs share their requests, and a third finds them in the cache.
    attempt(weather(popular)),
    attempt(weather(popular)).then(() => attempt(weather(popular))),
    attempt(planner(`Trip ${number} has stops in ${other} and Atlantis.`)),
    attempt(summarize(`Summarize travel report ${number}.`)),
    attempt(classify('gpt-4o-mini', `Classify ticket ${number}: ${'very '.repeat(5000)}long`)),
    attempt(shorten(`Shorten report ${number}.`, 1)),
    attempt(shorten(`Shorten report ${number}.`, 2)),
    attempt(doubleCheck(`Classify ticket ${number}.`)),
    classifyThroughOutage(number),
    bookSeats(),
  ]);
}

async function classifyThroughOutage(number) {
  for (const part of ['a', 'b', 'c']) {
    const error = await attempt(classify('gpt-4.1-nano', `Classify ticket ${number}${part}.`));
    if (error?.code === 'circuit_open') tally.refused++;
    await sleep(300);
  }
}

async function bookSeats() {
  const errors = await Promise.all([attempt(book()), attempt(book())]);
  tally.turnedAway += errors.filter((error) => error?.code === 'rate_limit_queue_full').length;
}

const until = performance.now() + Number(process.argv[2]) * 1000;
let rounds = 0;
do await withAttributes({ 'tenant.id': TENANTS[rounds % TENANTS.length] }, () => round(rounds++));
while (performance.now() < until);
console.log(`Done: ${tally.runs} agent runs, of which ${tally.failed} failed. The script causes failures on purpose.`);
console.log(`The circuit breaker refused ${tally.refused} calls to gpt-4.1-nano during its outages.`);
console.log(`Bookings that a limit turned away: ${tally.turnedAway}. Failures of its store: ${tally.storeFailures}.`);
