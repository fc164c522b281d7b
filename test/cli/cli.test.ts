import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { ASK, appFolder, servers } from '../node/apps.js';
import { deadEndpoint } from '../support/otlp-receiver.js';
import { ROOT, runNode, script, startNode } from '../support/run-node.js';

const BIN = join(ROOT, manifest.bin.spanchain);
const cli = (args, options?) => runNode([BIN, ...args], options);
const node = (source) => [process.execPath, ...script(`${ASK} ${source}`)];

describe.concurrent('spanchain', () => {
  test.for([
    [['--version'], manifest.version],
    [['--help'], 'stack <folder>'],
    [['run', '--help'], '--cache-ttl-seconds <n>'],
    [['doctor', '-h'], 'Usage: spanchain doctor'],
    [['stack', '--help'], 'Usage: spanchain stack'],
  ])('%j', async ([args, text]) => {
    expect(await cli(args)).toMatchObject({ code: 0, stdout: expect.stringContaining(text), stderr: '' });
  });

  test('docs/reference/cli.md lists the flags of run', async () => {
    const flags = (text, pattern) => [...text.matchAll(pattern)].map(([, flag]) => flag);
    const [section] = /^## run$.+?^## /ms.exec(readFileSync(join(ROOT, 'docs/reference/cli.md'), 'utf8'));
    const documented = flags(section, /^\| `(--[^`]+)` \|/gm);
    expect(documented).toContain('--max-retries <n>');
    expect(documented).toEqual(flags((await cli(['run', '--help'])).stdout, /^ {2}(--\S+(?: <\w+>)?)/gm));
  });

  test.for([
    [['trace'], 2, "there is no command 'trace'"],
    [['run'], 2, 'run needs a command'],
    [['run', '--retries', '2', '--', 'node'], 2, "Unknown option '--retries'"],
    [['run', '--max-retries', 'x', '--', 'node'], 2, "--max-retries must be a whole number, 0 or more, but is 'x'"],
    [['run', '--endpoint', 'host:4318', '--', 'node'], 1, 'OTEL_EXPORTER_OTLP_ENDPOINT must be a URL like'],
    [['run', '--config', 'absent.js', '--', 'node'], 1, 'SPANCHAIN_CONFIG must be the path of a module'],
    [['run', '--', 'no-such-program'], 127, 'cannot run no-such-program: no such command'],
    [['run', 'app.js'], 127, 'cannot run app.js: no such command\nPut node before the script'],
    [['stack'], 2, 'stack needs one folder'],
  ])('refuses %j', async ([args, code, text]) => {
    expect(await cli(args)).toMatchObject({ code, stdout: '', stderr: expect.stringContaining(`spanchain: ${text}`) });
  });
});

describe.concurrent('spanchain run', () => {
  test('keeps stdin, stdout, the exit code and NODE_OPTIONS, and applies its flags', async (context) => {
    const { provider, receiver, env } = await servers(context);
    const app = node(`import { text } from 'node:stream/consumers';
      const question = await text(process.stdin);
      console.log(await ask(question), await ask(question), process.title);
      process.exit(9);`);
    const flags = ['--cache-ttl-seconds', '60', '--service-name=cli'];
    const options = { input: 'Piped?', env: { ...env, NODE_OPTIONS: '--title=mine' } };
    const { stdout, stderr, code } = await cli(['run', ...flags, '--', ...app], options);

    expect({ stdout, code }).toEqual({ stdout: 'Hello Hello mine\n', code: 9 });
    expect(stderr).toMatch(/chat gpt-4o-mini.*cache hit.*2 model calls · 1 from cache/s);
    expect(stderr).not.toContain('no model call');
    expect(provider.requests.map(({ body }) => body.messages[0].content)).toEqual(['Piped?']);
    expect(receiver.spans.map(({ resource }) => resource['service.name'])).toEqual(['cli', 'cli']);
  });

  test('draws all into a pipe that is read slowly, though the app ends with process.exit', async () => {
    const app = node(`import { wrapTool } from 'spanchain';
      for (let count = 0; count < 1500; count++) await wrapTool({ name: 'step' }, async () => {})();
      process.exit();`);
    const { child, done } = startNode([BIN, 'run', '--', ...app]);
    child.stderr
      .once('data', () => setTimeout(() => child.stderr.resume(), 1000))
      .once('data', () => child.stderr.pause());
    const { stderr } = await done;
    expect(stderr.match(/execute_tool step/g)).toHaveLength(1500);
    expect(stderr).toContain('1,500 tool calls');
  });

  test('reaches an app behind npm and tsx, with a config in TypeScript', async (context) => {
    const { env } = await servers(context);
    const cwd = appFolder(context, {
      'package.json': JSON.stringify({ type: 'module', scripts: { start: 'tsx app.ts' } }),
      'config.ts': `enum NeedsCompiling {} export default { hooks: { onLlmStart: () => console.log('Asking') } };`,
      'app.ts': `${ASK} const answer: string = await ask(); console.log(answer);`,
    });
    // With nothing cached, tsx compiles the config in a thread that has the preload too.
    const settings = { npm_config_update_notifier: 'false', TSX_DISABLE_CACHE: '1' };
    const { stdout, stderr } = await cli(['run', '--config', 'config.ts', 'npm', 'start', '--silent'], {
      cwd,
      env: { ...env, ...settings },
    });
    expect(stdout).toBe('Asking\nHello\n');
    expect(stderr.match(/chat gpt-4o-mini|summary|spanchain:/g)).toEqual(['chat gpt-4o-mini', 'summary']);
  });

  test.for([
    { signal: 'SIGTERM', handler: '', ending: { code: null, signal: 'SIGTERM' } },
    { signal: 'SIGALRM', handler: '', ending: { code: null, signal: 'SIGALRM' } },
    { signal: 'SIGINT', handler: `process.on('SIGINT', () => process.exit(6));`, ending: { code: 6, signal: null } },
  ])('passes on $signal', async ({ signal, handler, ending }, context) => {
    const { env } = await servers(context);
    const app = node(`${handler} await ask(); setInterval(() => {}, 1000); console.log('ready');`);
    const { child, printed, done } = startNode([BIN, 'run', '--', ...app], { env });
    await printed('ready');
    child.kill(signal);
    expect(await done).toMatchObject({ ...ending, stderr: expect.stringContaining('1 model call') });
  });

  test.for([
    [node(''), 'The app ended before it made one'],
    [['sh', '-c', 'true'], 'The command is not Node.js'],
  ])('gives the likely causes when it saw no model call (%#)', async ([command, cause]) => {
    const { stderr, code } = await cli(['run', '--', ...command]);
    expect(code).toBe(0);
    expect(stderr).toMatch(new RegExp(`saw no model call.*${cause}`, 's'));
  });
});

describe.concurrent('spanchain doctor', () => {
  test('shows settings without their secrets, the endpoint and each copy', async (context) => {
    const { receiver, env } = await servers(context);
    const nested = 'node_modules/@acme/lib/node_modules/@opentelemetry/api';
    const cwd = appFolder(context, {
      [`${nested}/package.json`]: '{ "name": "@opentelemetry/api", "version": "1.4.1" }',
    });
    const settings = {
      OTEL_EXPORTER_OTLP_HEADERS: 'authorization=Bearer hunter2,hunter2==',
      SPANCHAIN_REDIS_URL: 'redis://:hunter2@127.0.0.1:1',
      SPANCHAIN_CACHE_TTL_SECONDS: '60',
      SPANCHAIN_STATSD_URL: 'udp://127.0.0.1:1?dialect=telegraf',
    };
    const { stdout, code } = await cli(['doctor'], { cwd, env: { ...env, ...settings } });

    expect(code).toBe(0);
    expect(stdout).not.toContain('hunter2');
    expect(stdout).toContain('?dialect=telegraf');
    expect(stdout).toContain('OTEL_EXPORTER_OTLP_HEADERS=authorization=***,***');
    expect(stdout).toContain(`✓ traces: ${receiver.url}/v1/traces answers (http/json)`);
    expect(stdout).toContain(`@opentelemetry/api 1.4.1 in ${nested}`);
    expect(stdout).toMatch(/@opentelemetry\/api 1\.\d+\.\d+ in .* \(spanchain's\)/);
    expect(receiver.requests.map(({ headers }) => headers.authorization)).toEqual(Array(2).fill('Bearer hunter2'));
  });

  test('finds a wrong option in the config, and ends though that has set a timer', async (context) => {
    const cwd = appFolder(context, {
      'config.mjs': 'setInterval(() => {}, 1000); export default { middlewares: [] };',
    });
    expect(await cli(['doctor'], { cwd, env: { SPANCHAIN_CONFIG: 'config.mjs' } })).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/✗ SPANCHAIN_CONFIG: there is no option 'middlewares'.*1 problem found/s),
    });
  });

  test('lists every problem', async () => {
    const env = { OTEL_EXPORTER_OTLP_ENDPOINT: await deadEndpoint(), SPANCHAIN_PRINT: 'maybe', SPANCHAIN_CACHE: '1' };
    const { stdout, code } = await cli(['doctor'], { env });
    expect(code).toBe(1);
    expect(stdout).toMatch(/✗ SPANCHAIN_PRINT must be.*✗ SPANCHAIN_CACHE is not.*ECONNREFUSED.*4 problems found/s);
  });
});

describe.concurrent('spanchain stack', () => {
  test('writes the compose file and all that it mounts, and can be run again', async (context) => {
    const cwd = appFolder(context, { 'my stack/notes.txt': 'mine' });
    expect(await cli(['stack', 'my stack'], { cwd })).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('Wrote'),
    });

    const tree = (root, part) => readdirSync(join(root, part), { recursive: true }).sort();
    const written = join(cwd, 'my stack');
    expect(readdirSync(written).sort()).toEqual(['docker-compose.yml', 'grafana', 'notes.txt', 'stack']);
    for (const part of ['grafana', 'stack']) expect(tree(written, part)).toEqual(tree(ROOT, part));
    expect(await cli(['stack', 'my stack'], { cwd })).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('already'),
    });
  });

  test.for(['docker-compose.yml', 'stack'])('writes nothing if a file %s is in the way', async (name, context) => {
    const cwd = appFolder(context, { [`out/${name}`]: 'mine' });
    const result = await cli(['stack', 'out'], { cwd });
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining(join('out', name)) });
    expect(readdirSync(join(cwd, 'out'))).toEqual([name]);
    expect(readFileSync(join(cwd, 'out', name), 'utf8')).toBe('mine');
  });
});
