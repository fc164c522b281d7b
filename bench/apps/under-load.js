/* A long-lived app. On each message it makes that many calls, and answers with the CPU that it had used before them. */
import assert from 'node:assert/strict';
import OpenAI from 'openai';
import { OUTPUT_TOKENS, requestOf, TOOL_CALLS_PER_RUN, TOOLS } from '../workloads.js';

const CALLS_AT_ONCE = 20;

const [, , providerUrl, kilobytes] = process.argv;
const request = requestOf(Number(kilobytes));
let runs = 0;

/** Each makes `calls` model calls, and returns the last usage. */
const TASKS = {
  plain: { calls: 1, run: async (completions) => (await completions.create(request)).usage },
  stream: {
    calls: 1,
    async run(completions) {
      const stream = await completions.create({ ...request, stream: true, stream_options: { include_usage: true } });
      let last;
      for await (const chunk of stream) last = chunk;
      return last.usage;
    },
  },
  tools: {
    calls: TOOL_CALLS_PER_RUN + 1,
    async run(completions) {
      const messages = [...request.messages, { role: 'user', content: `Question ${++runs}` }];
      for (;;) {
        const { choices, usage } = await completions.create({ ...request, messages, tools: TOOLS });
        const { message } = choices[0];
        if (!message.tool_calls) return usage;
        messages.push(message, { role: 'tool', tool_call_id: message.tool_calls[0].id, content: '{"leaves":"07:00"}' });
      }
    },
  },
};

async function makeCalls(route, calls) {
  const task = TASKS[route.split('/')[0]];
  const { completions } = new OpenAI({ apiKey: 'none', baseURL: `${providerUrl}/${route}`, maxRetries: 0 }).chat;
  let left = calls / task.calls;
  const work = async () => {
    while (left-- > 0) assert.equal((await task.run(completions)).completion_tokens, OUTPUT_TOKENS);
  };
  await Promise.all(Array.from({ length: CALLS_AT_ONCE }, work));
}

process.on('message', async ({ route, calls }) => {
  // This covers every thread of the process: the garbage collector's, the compiler's and any that exports.
  const { user, system } = process.cpuUsage();
  await makeCalls(route, calls);
  process.send({ microsBefore: user + system });
});
process.send({});
