// The weather agent, unchanged and still using the `openai` SDK, with Claude as its fallback target.
import OpenAI from 'openai';
import { CircuitBreakerMiddleware, FallbackMiddleware, instrument } from 'spanchain';
import { createWeatherAgent } from '../weather-agent/agent.js';

const { ANTHROPIC_BASE_URL: baseUrl = 'https://api.anthropic.com', ANTHROPIC_API_KEY: apiKey } = process.env;

instrument({
  middleware: [
    new FallbackMiddleware({ targets: [{ format: 'anthropic', baseUrl, apiKey, model: 'claude-haiku-4-5' }] }),
    new CircuitBreakerMiddleware(),
  ],
});

const advise = createWeatherAgent(new OpenAI());
console.log(await advise('I am in Oslo tomorrow. What should I pack?'));
