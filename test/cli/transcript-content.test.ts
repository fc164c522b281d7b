/* What real SDKs send and receive must reach the transcript, whatever its form. */
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { appFolder, servers } from '../node/apps.js';
import { ROOT, runNode } from '../support/run-node.js';

const CLIENTS = `import Anthropic from '@anthropic-ai/sdk'; import OpenAI from 'openai';
  import { GoogleGenAI } from '@google/genai'; import { wrapAgent } from 'spanchain';
  const url = process.env.OPENAI_BASE_URL.replace('/v1', '');
  const claude = (messages) =>
    new Anthropic({ baseURL: url, apiKey: 'k' }).messages.create({ model: 'claude-haiku-4-5', max_tokens: 9, messages });
  const gpt = (messages) => new OpenAI().chat.completions.create({ model: 'gpt-4o', messages });`;

/** Runs the app, and gives a function that shows its saved run. */
async function saveRun(context, source, script = () => 'ok') {
  const { env } = await servers(context, script);
  const cwd = appFolder(context, {
    'app.mjs': `${CLIENTS}\nawait wrapAgent({ name: 'Bot' }, async () => { ${source} })();`,
  });
  const cli = (...args) => runNode([join(ROOT, 'dist/cli/main.js'), ...args], { cwd, env });
  const { code, stderr } = await cli('run', '--capture-content', '--save', 'run.jsonl', 'node', 'app.mjs');
  expect(code, stderr).toBe(0);
  return async (...args) => (await cli('show', 'run.jsonl', ...args)).stdout;
}

const json = (body) => ({ raw: { headers: { 'content-type': 'application/json' }, chunks: [JSON.stringify(body)] } });
const linesOf = (text) => text.match(/(?<=│ ).*/g);

describe.concurrent('the transcript', () => {
  test('has documents, search results and unknown blocks, without their secrets', async (context) => {
    const show = await saveRun(
      context,
      `const document = (data) => ({ type: 'document', title: 'Policy', source: { type: 'text', media_type: 'text/plain', data } });
      const found = { type: 'search_result', source: 'https://kb.test/a?sig=SECRET', title: 'Hit', content: [{ type: 'text', text: 'Found it' }] };
      await claude([
        { role: 'user', content: [document('Limit 500'), { type: 'hologram', depth: 3, authorization_token: 'SECRET' }] },
        { role: 'assistant', content: [{ type: 'redacted_thinking', data: 'SECRET' }, { type: 'tool_use', id: 't1', name: 'kb', input: {} }] },
        { role: 'user', content: [{ type: 'tool_result', tool_use_id: 't1', content: [found, document('Limit 900')] }] },
      ]);`,
    );
    const text = await show('--transcript');
    expect(text).toContain(
      '    document\n    │ Policy\n    │ Limit 500\n    block\n    │ {"type":"hologram","depth":3}\n',
    );
    expect(text).toContain('    │ Hit\n    │ https://kb.test/a?…\n    │ Found it\n    │ Policy\n    │ Limit 900\n');
    expect(text).not.toContain('SECRET');
  });

  test('tells attachments and speakers apart', async (context) => {
    const show = await saveRun(
      context,
      `const file = (data) => ({ type: 'file', file: { filename: 'a.pdf', file_data: 'data:application/pdf;base64,' + data } });
      for (const data of ['AAAA', 'BBBB']) await gpt([{ role: 'user', name: 'alice', content: [file(data)] }]);`,
    );
    const text = await show('--transcript');
    expect(new Set(text.match(/A file \(application\/pdf, a\.pdf, hash \w{8}\)/g)).size).toBe(2);
    expect(text).toContain('[1] user: from alice');
  });

  const exact = (digit) => `{"id":123456789012345678${digit},"p":10.50,"2":"}\\"","1":{"input":{}}}`;
  const both = (write) => [8, 9].map((digit) => write(exact(digit), digit)).join();
  const anthropic = both((input, id) => `{"type":"tool_use","id":"t${id}","name":"get","input":${input}}`);
  const parts = both((args) => `{"functionCall":{"name":"get","args": ${args}}}`);
  const gemini = `{"candidates":[{"content":{"role":"model","parts":[${parts}]},"finishReason":"STOP"}]}`;
  const ollama = `{"message":{"role":"assistant","tool_calls":[${both((args) => `{"function":{"name":"get","arguments":${args}}}`)}]},"done":true}\n`;
  test.for([
    [
      '/v1/messages',
      'application/json',
      `{"type":"message","role":"assistant","content":[${anthropic}],"stop_reason":"tool_use"}`,
    ],
    ['/v1beta/models/gemini-2.5-flash:generateContent', 'application/json', gemini],
    ['/v1beta/models/gemini-2.5-flash:streamGenerateContent?alt=sse', 'text/event-stream', `data: ${gemini}\n\n`],
    ['/api/chat', 'application/x-ndjson', ollama],
  ])('has the exact digits of tool arguments that come as objects: %s', async ([path, type, body], context) => {
    const show = await saveRun(
      context,
      `const body = JSON.stringify({ model: 'm', max_tokens: 9, keep_alive: 1, messages: [], contents: [] });
      await (await fetch(url + '${path}', { method: 'POST', body })).text();`,
      () => ({ raw: { headers: { 'content-type': type }, chunks: [body] } }),
    );
    expect((await show('--transcript')).match(/(?<=│ )\{"id.*/g)).toEqual([exact(8), exact(9)]);
  });

  test("keeps a hosted tool's place in an answer, and does not call that answer edited when it comes back", async (context) => {
    const said = (text) => ({ type: 'message', role: 'assistant', content: [{ type: 'output_text', text }] });
    const outputs = [{ type: 'image', url: 'https://files.test/x.png?sig=SECRET' }];
    const output = [said('Let me check.'), { type: 'code_interpreter_call', id: 'c', outputs }, said('It is 1.')];
    const show = await saveRun(
      context,
      `const ask = (input) => new OpenAI().responses.create({ model: 'gpt-5', input });
      const first = { role: 'user', content: 'Count' };
      await ask([first, ...(await ask([first])).output, { type: 'mcp_approval_response', approve: true }]);`,
      [json({ id: 'r', object: 'response', status: 'completed', output }), 'ok'],
    );
    const text = await show('--transcript');
    expect(linesOf(text)).toEqual([
      ...['Count', 'Let me check.', expect.stringContaining('x.png?…'), 'It is 1.'],
      ...['{"type":"mcp_approval_response","approve":true}', 'ok'],
    ]);
    expect(text).not.toContain('edited');
  });

  test("pairs Gemini's results by name, and knows a streamed answer that comes back in pieces", async (context) => {
    const event = (part, finishReason) =>
      `data: ${JSON.stringify({ candidates: [{ content: { role: 'model', parts: [part] }, finishReason }] })}\n\n`;
    const call = (name) => ({ functionCall: { name, args: { of: name } } });
    const chunks = [event(call('weather'), undefined), event(call('time'), 'STOP')];
    const show = await saveRun(
      context,
      `const chat = new GoogleGenAI({ apiKey: 'k', httpOptions: { baseUrl: url } }).chats.create({ model: 'gemini-2.5-flash' });
      const result = (name) => ({ functionResponse: { name, response: { is: name } } });
      for (const message of ['Go', [result('time'), result('weather')], 'Thanks']) {
        for await (const _ of await chat.sendMessageStream({ message }));
      }`,
      [{ raw: { headers: { 'content-type': 'text/event-stream' }, chunks } }, { text: ['Sn', 'ow'] }, 'Bye'],
    );
    const text = await show('--transcript');
    expect(text.match(/(call|result of) .*/g)).toEqual([
      ...['call weather (gemini-call-0)', 'call time (gemini-call-1)'],
      ...['result of time (gemini-call-1)', 'result of weather (gemini-call-0)'],
    ]);
    expect(linesOf(text).slice(-3)).toEqual(['Snow', 'Thanks', 'Bye']);
  });

  test('shows what the provider stores, and changes to hosted tools and signed links', async (context) => {
    const show = await saveRun(
      context,
      `const ask = (request) => new OpenAI().responses.create({ model: 'gpt-5', ...request });
      const request = (n) => ({
        tools: [{ type: 'file_search', vector_store_ids: ['vs_' + n] }, { type: 'mcp', server_label: 's', server_url: 'https://m.test/SECRET', headers: { a: 'SECRET' } }],
        input: [{ role: 'user', content: [{ type: 'input_image', image_url: 'https://i.test/a?id=SECRET' + n }] }],
      });
      await ask(request(1));
      const { id } = await ask({ ...request(2), instructions: 'Be brief' });
      await ask({ previous_response_id: id, input: [{ type: 'item_reference', id: 'msg_7' }] });
      await ask({ prompt: { id: 'pmpt_1', version: '2' } });`,
    );
    const text = await show('--transcript');
    expect(text).toContain('the tool file_search was edited since turn 1');
    expect(new Set(text.match(/i\.test\/a, hash \w+/g)).size).toBe(2);
    expect(text).toContain('It was sent no system prompt');
    expect(text.match(/(?<=only names it: ).*/g)).toEqual(['msg_7', '{"prompt":{"id":"pmpt_1","version":"2"}}']);
    expect(text).not.toContain('SECRET');
  });

  test("names the messages that a sliding window drops, though Ollama's calls have no ids", async (context) => {
    const answer = ({ index }) =>
      json({
        message: { role: 'assistant', content: '', tool_calls: [{ function: { name: 'w', arguments: { index } } }] },
        done: true,
      });
    const show = await saveRun(
      context,
      `const ollama = new (await import('ollama')).Ollama({ host: url });
      const history = [];
      for (let turn = 0; turn < 4; turn++) {
        const { message } = await ollama.chat({ model: 'llama3', messages: [{ role: 'user', content: 'Go' }, ...history.slice(-4)] });
        history.push(message, { role: 'tool', content: 'result ' + turn });
      }`,
      answer,
    );
    expect((await show('--transcript')).match(/.*(removed|edited|inserted).*/g)).toEqual([
      '  prompt: 2 messages, 2 to 3 of turn 3, were removed',
    ]);
  });

  test.for(['1234567890.123456789', '0.0000001'])(
    'has the argument %s as the model wrote it',
    async (number, context) => {
      const body = `{"type":"message","content":[{"type":"tool_use","id":"t","name":"get","input":{"n":${number}}}]}`;
      const show = await saveRun(context, 'await claude([{ role: "user", content: "Hi" }]);', () => ({
        raw: { headers: { 'content-type': 'application/json' }, chunks: [body] },
      }));
      expect(await show('--transcript')).toContain(`{"n":${number}}`);
    },
  );

  test('is searched for text that JSON has escaped', async (context) => {
    const sent = String.raw`{"name":"Jos\u00E9","said":"say \"hi\"","path":"C:\\tmp\/x","inner":"{\"q\":\"a\\\\b\"}"}`;
    const show = await saveRun(context, `await gpt([{ role: 'user', content: ${JSON.stringify(sent)} }]);`);
    const texts = ['JOSÉ', 'say "hi"', 'C:\\tmp/x', '"a\\b"', 'Josè'];
    const results = await Promise.all(texts.map((text) => show('--grep', text, '--json')));
    expect(results.map((each) => JSON.parse(each).matches.length)).toEqual([1, 1, 1, 1, 0]);
  });
});
