// This file does not use spanchain. The agent takes its name from `functionId`.
import { createOpenAI } from '@ai-sdk/openai';
import { ToolLoopAgent, tool } from 'ai';
import { z } from 'zod';

const openai = createOpenAI({ baseURL: `${process.env.SCRIPTED_URL}/v1` });

const agent = new ToolLoopAgent({
  model: openai('gpt-4o-mini'),
  telemetry: { functionId: 'Forecaster' },
  tools: {
    weather: tool({
      description: 'The weather in a city',
      inputSchema: z.object({ city: z.string() }),
      execute: ({ city }) => `rain in ${city}`,
    }),
  },
});

const { text } = await agent.generate({ prompt: 'What is the weather in Oslo?' });
console.log(text);
