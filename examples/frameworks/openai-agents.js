// This file does not use spanchain.
import { Agent, run, setTraceProcessors, tool } from '@openai/agents';
import { z } from 'zod';

// By default the SDK sends its own traces to OpenAI.
setTraceProcessors([]);

const weather = tool({
  name: 'weather',
  description: 'The weather in a city',
  parameters: z.object({ city: z.string() }),
  execute: ({ city }) => `rain in ${city}`,
});
const forecaster = new Agent({ name: 'Forecaster', model: 'gpt-4o-mini', tools: [weather] });
const triage = new Agent({ name: 'Triage', model: 'gpt-4o-mini', handoffs: [forecaster] });

const { finalOutput } = await run(triage, 'What is the weather in Oslo?');
console.log(finalOutput);
