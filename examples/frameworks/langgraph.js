// This file does not use spanchain. The thread id becomes the conversation id.
import { ChatAnthropic } from '@langchain/anthropic';
import { tool } from '@langchain/core/tools';
import { MemorySaver, MessagesAnnotation, START, StateGraph } from '@langchain/langgraph';
import { ToolNode, toolsCondition } from '@langchain/langgraph/prebuilt';
import { z } from 'zod';

const weather = tool(({ city }) => `rain in ${city}`, {
  name: 'weather',
  description: 'The weather in a city',
  schema: z.object({ city: z.string() }),
});
const model = new ChatAnthropic({ model: 'claude-haiku-4-5', anthropicApiUrl: process.env.SCRIPTED_URL }).bindTools([
  weather,
]);

const graph = new StateGraph(MessagesAnnotation)
  .addNode('think', async ({ messages }) => ({ messages: [await model.invoke(messages)] }))
  .addNode('tools', new ToolNode([weather]))
  .addEdge(START, 'think')
  .addConditionalEdges('think', toolsCondition)
  .addEdge('tools', 'think')
  .compile({ name: 'Forecaster', checkpointer: new MemorySaver() });

const question = { role: 'user', content: 'What is the weather in Oslo?' };
const { messages } = await graph.invoke({ messages: [question] }, { configurable: { thread_id: 'thread-1' } });
console.log(messages.at(-1).text);
