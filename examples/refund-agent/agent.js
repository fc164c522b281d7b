// A support agent that is hard to replay: it has a timestamp and a UUID in its prompt, an MCP tool, and a tool that
// pays.
import { randomUUID } from 'node:crypto';
import { appendFileSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import OpenAI from 'openai';
import { instrumentMcp, wrapAgent, wrapTool } from 'spanchain';

const orders = instrumentMcp(new Client({ name: 'refund-agent', version: '1.0.0' }));
const server = fileURLToPath(new URL('./orders-server.js', import.meta.url));
await orders.connect(new StdioClientTransport({ command: process.execPath, args: [server] }));

const TOOLS = {
  find_order: async (input) => (await orders.callTool({ name: 'find_order', arguments: input })).content[0].text,
  refund: wrapTool({ name: 'refund' }, ({ dollars }) => {
    appendFileSync('effects.log', `refunded $${dollars}\n`);
    return `Refunded $${dollars} at ${new Date().toISOString()}, as payment ${randomUUID()}`;
  }),
};
const tools = Object.keys(TOOLS).map((name) => ({
  type: 'function',
  function: { name, parameters: { type: 'object' } },
}));

const support = wrapAgent({ name: 'Support' }, async (question) => {
  const policy = readFileSync('policy.txt', 'utf8').trim();
  const system = `${policy}\nIt is ${new Date().toISOString()}. This is ticket ${randomUUID()}.`;
  const messages = [
    { role: 'system', content: system },
    { role: 'user', content: question },
  ];
  for (const openai = new OpenAI(); ; ) {
    const { message } = (await openai.chat.completions.create({ model: 'gpt-4o-mini', messages, tools })).choices[0];
    if (!message.tool_calls) return message.content;
    messages.push(message);
    for (const { id, function: call } of message.tool_calls) {
      messages.push({ role: 'tool', tool_call_id: id, content: await TOOLS[call.name](JSON.parse(call.arguments)) });
    }
  }
});

try {
  console.log(await support('Order 7 came broken.'));
} finally {
  await orders.close();
}
