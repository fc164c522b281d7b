import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { startProvider } from 'spanchain/testing';
import { expect, test } from 'vitest';
import { ROOT, runNode, script } from '../support/run-node.js';

const versionOf = (name) => JSON.parse(readFileSync(join(ROOT, 'node_modules', name, 'package.json'), 'utf8')).version;
const manifest = (name, version) => JSON.stringify({ name, version });

/** Runs doctor in an app with these files, which has only the `linked` ones of the checkout's packages. */
async function doctor({ onTestFinished }, linked, files, within = '') {
  const app = mkdtempSync(join(tmpdir(), 'spanchain-'));
  onTestFinished(() => rmSync(app, { recursive: true }));
  const made = (path) => {
    mkdirSync(dirname(join(app, path)), { recursive: true });
    return join(app, path);
  };
  for (const name of linked) symlinkSync(join(ROOT, 'node_modules', name), made(`node_modules/${name}`), 'junction');
  for (const [path, text] of Object.entries(files)) writeFileSync(made(path), text);
  const { stdout, code } = await runNode([join(ROOT, 'dist/cli/main.js'), 'doctor'], { cwd: join(app, within) });
  const [, section] = /AI packages.*\n((?: .*\n)+)/.exec(stdout);
  return {
    lines: section
      .split('\n')
      .slice(0, -1)
      .map((line) => line.trim()),
    stdout,
    code,
  };
}

test.concurrent('doctor says what is seen of each AI package, and what line is missing', async (context) => {
  const [aws, client, mcp] = [
    '@aws-sdk/client-bedrock-runtime',
    '@modelcontextprotocol/client',
    '@modelcontextprotocol/sdk',
  ];
  const files = {
    'package.json': `\uFEFF${JSON.stringify({ dependencies: { 'ai-6': '*', zod: '*', absent: '*', '@mastra/core': '*' } })}`,
    'node_modules/ai/package.json': manifest('ai', '5.0.1'),
    'node_modules/@mastra/core/package.json': manifest('@mastra/core', '1.85.0'),
    'node_modules/@anthropic-ai/claude-agent-sdk/package.json': manifest('@anthropic-ai/claude-agent-sdk', '0.3.1'),
    'node_modules/voyageai/package.json': '{ broken',
    'src/ask.ts': `import { BedrockRuntimeClient } from "${aws}";\nimport { instrumentBedrock } from "spanchain";\n// instrumentBedrock(client);\nimport { generateText } from 'ai';`,
    'src/types.ts': "import type {\n  Options,\n} from '@anthropic-ai/claude-agent-sdk';",
    'src/tools/mcp.cjs': `const { Client } = require('${client}/stdio');\nspanchain.instrumentMcp(new Client());`,
    'dist/ask.js': 'instrumentBedrock(client);',
  };
  const { lines, stdout, code } = await doctor(context, ['ai-6', aws, client, mcp, 'ollama', 'zod'], files, 'src');
  const place = join('src', 'tools', 'mcp.cjs');
  expect(lines).toEqual([
    '! ai 5.0.1: model calls are traced, and agents and tools inferred. Their exact spans need version 6 or later',
    `✓ ai ${versionOf('ai-6')} (as ai-6): agents, tools and model calls, including calls through its default gateway`,
    expect.stringMatching(/^! @mastra\/core 1.85.0: only model calls are traced\..* add `bridge: mastraBridge\(\)`/),
    expect.stringMatching(/^· @anthropic-ai\/claude-agent-sdk 0.3.1: nothing.* No source file .*instrumentClaudeAgent/),
    `✓ ${mcp} ${versionOf(mcp)}: tool calls, set up in ${place}`,
    `✓ ${client} ${versionOf(client)}: tool calls, set up in ${place}`,
    `✓ ${aws} ${versionOf(aws)}: Converse and InvokeModel. Without instrumentBedrock(client), no middleware runs`,
    expect.stringMatching(/^✓ ollama .* default export .* needs --import spanchain\/register$/),
  ]);
  expect(stdout).toContain('2 packages are not fully traced.\nNo problem found.');
  expect(code).toBe(0);
});

test.concurrent('it knows every package in the tables of providers and frameworks', async (context) => {
  const named = ['reference/providers.md', 'guides/frameworks.md'].flatMap((page) => {
    const [table] = /^\| (Client|Framework) \|.*\n(\|.*\n)+/m.exec(readFileSync(join(ROOT, 'docs', page), 'utf8'));
    const firstCells = table.split('\n').map((row) => row.split('|')[1] ?? '');
    return [...firstCells.join().matchAll(/`([^`]+)`/g)].map(([, name]) => name);
  });
  const files = Object.fromEntries(named.map((name) => [`node_modules/${name}/package.json`, manifest(name, '9.0.0')]));
  const { lines } = await doctor(context, [], { ...files, 'package.json': '{}' });
  expect(named.length).toBeGreaterThan(15);
  expect(new Set(lines.map((line) => line.split(' ')[1]))).toEqual(new Set(named));
});

test.concurrent('it says so when there is none', async (context) => {
  const { lines, stdout } = await doctor(context, ['zod'], { 'package.json': 'null' });
  expect(lines).toEqual([expect.stringContaining('No AI package that spanchain knows is installed')]);
  expect(stdout).not.toContain('fully traced');
});

test.concurrent("it judges LangChain's packages by the client that each has", async (context) => {
  const langchain = (name, dependencies) => JSON.stringify({ name, version: '0.3.0', dependencies });
  const { lines } = await doctor(context, [], {
    'package.json': '{}',
    'node_modules/@langchain/openai/package.json': langchain('@langchain/openai', { openai: '^4.57.3' }),
    'node_modules/@langchain/anthropic/package.json': langchain('@langchain/anthropic', {
      '@anthropic-ai/sdk': '^0.65.0',
    }),
  });
  expect(lines.map((line) => line.includes('no middleware runs'))).toEqual([true, false]);
});

const chat = "{ model: 'm', max_tokens: 9, messages: [{ role: 'user', content: 'Hi' }] }";
const client = (path) => `new (sdk.default ?? sdk)({ apiKey: 'a', baseURL: url + '${path}' })`;
/** For each installed version of a client, the code that makes its usual call to `url`. */
const USES = {
  'openai-3': `new sdk.OpenAIApi(new sdk.Configuration({ apiKey: 'a', basePath: url + '/v1' })).createChatCompletion(${chat})`,
  ...Object.fromEntries(
    ['openai-4', 'openai-6', 'openai'].map((name) => [name, `${client('/v1')}.chat.completions.create(${chat})`]),
  ),
  'anthropic-0.5': `${client('')}.completions.create({ model: 'm', prompt: 'Hi', max_tokens_to_sample: 9 })`,
  'anthropic-0': `${client('')}.messages.create(${chat})`,
  '@anthropic-ai/sdk': `${client('')}.messages.create(${chat})`,
  'groq-sdk': `${client('')}.chat.completions.create(${chat})`,
  'cohere-ai': `new sdk.CohereClientV2({ token: 'a', environment: url }).chat(${chat})`,
  ollama: `new sdk.Ollama({ host: url }).chat(${chat})`,
  '@google/genai': `new sdk.GoogleGenAI({ apiKey: 'a', httpOptions: { baseUrl: url } }).models.generateContent({ model: 'm', contents: 'Hi' })`,
  '@aws-sdk/client-bedrock-runtime': `new sdk.BedrockRuntime({ region: 'us-east-1', endpoint: url, credentials: { accessKeyId: 'a', secretAccessKey: 'a' },
    requestHandler: new (require('@smithy/node-http-handler').NodeHttpHandler)() }).converse({ modelId: 'm', messages: [] })`,
};

test.concurrent('its verdict on each version of a client is what is really seen of that', async (context) => {
  const provider = await startProvider(({ path }) => (path === '/v1/complete' ? { raw: { chunks: ['{}'] } } : 'Hello'));
  context.onTestFinished(provider.close);
  const names = Object.keys(USES);
  const source = `
    import { createRequire } from 'node:module';
    import { captureTelemetry } from 'spanchain/testing';
    const [require, url] = [createRequire(process.cwd() + '/'), '${provider.url}'];
    for (const [name, use] of [${names.map((name) => `['${name}', (sdk) => ${USES[name]}]`)}]) {
      let hasRun = false;
      const middleware = [{ process: (ctx, next) => ((hasRun = true), next(ctx)) }];
      const { spans } = await captureTelemetry(() => use(require(name)), { middleware, gateways: { '127.0.0.1': 'any' } });
      const [{ attributes }] = spans;
      console.log(attributes['spanchain.unread'] ? 'unread' : attributes['gen_ai.usage.input_tokens'] && (hasRun ? 'seen' : 'no middleware'));
    }`;
  const manifestOfApp = JSON.stringify({ dependencies: Object.fromEntries(names.map((name) => [name, '*'])) });
  const [{ stdout }, { lines }] = await Promise.all([
    runNode(script(source)),
    doctor(context, names, { 'package.json': manifestOfApp }),
  ]);
  const verdicts = names.map((name) => {
    const line = lines.find((each) => each.includes(` ${versionOf(name)}`) && each.includes(name));
    if (line.startsWith('!') && line.includes('unread')) return 'unread';
    return line.startsWith('✓') && (line.includes('no middleware runs') ? 'no middleware' : 'seen');
  });
  expect(verdicts).toEqual(stdout.trim().split('\n'));
  expect(new Set(verdicts)).toEqual(new Set(['seen', 'no middleware', 'unread']));
});
