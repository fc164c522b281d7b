/* The agent that each runtime serves. It answers with a stream, so it returns before its first model call. */
import { createOpenAI } from '@ai-sdk/openai';
import { stepCountIs, streamText, tool } from 'ai';
import { RetryMiddleware, wrapAgent } from 'spanchain';
import { z } from 'zod';

const weather = tool({
  description: 'The weather in a city',
  inputSchema: z.object({ city: z.string() }),
  execute: ({ city }) => `rain in ${city}`,
});

export const forecast = wrapAgent(
  { name: 'Forecaster', middleware: { llms: [new RetryMiddleware({ backoffBaseSeconds: 0.1 })] } },
  (prompt) => {
    // It reads OPENAI_API_KEY and OPENAI_BASE_URL.
    const model = createOpenAI()('gpt-4o-mini');
    return streamText({
      model,
      prompt,
      tools: { weather },
      stopWhen: stepCountIs(3),
      maxRetries: 0,
    }).toTextStreamResponse();
  },
);
