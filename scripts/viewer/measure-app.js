// The app of measure.js: it runs an agent RUNS times. Each run has TURNS model calls, and a tool result of BYTES after each.
import { wrapAgent, wrapTool } from 'spanchain';

const { OPENAI_BASE_URL, RUNS, TURNS, BYTES } = process.env;
const tools = [{ type: 'function', function: { name: 'find_order', parameters: { type: 'object' } } }];
const findOrder = wrapTool({ name: 'find_order' }, async ({ run, turn }) =>
  `COPY_${run}_${turn}_ `.padEnd(Number(BYTES), 'has been shipped '),
);

const support = wrapAgent({ name: 'Support' }, async (run) => {
  const messages = [
    { role: 'system', content: 'You are the support agent of a shop. Be brief.' },
    { role: 'user', content: `Where is order COPY-${run}?` },
  ];
  for (let turn = 0; turn < Number(TURNS); turn++) {
    const response = await fetch(`${OPENAI_BASE_URL}/chat/completions`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ model: 'gpt-4o-mini', messages, tools }),
    });
    const { message } = (await response.json()).choices[0];
    const content = await findOrder({ run, turn });
    messages.push(message, { role: 'tool', tool_call_id: message.tool_calls[0].id, content });
  }
});

for (let run = 0; run < Number(RUNS); run++) await support(run);
