import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { ReplayMiddleware, wrapTool } from 'spanchain';
import { startProvider } from 'spanchain/testing';
import { afterAll, expect, test, vi } from 'vitest';
import { runNode, script } from '../../support/run-node.js';
import { entriesIn, newPath } from './support.js';
import { play } from './version-1.js';
import { play as playVersion2 } from './version-2.js';

vi.mock('node:fs', async (original) => {
  const fs = await original<typeof import('node:fs')>();
  return { ...fs, readFileSync: vi.fn(fs.readFileSync) };
});

const VERSION_1 = readFileSync(new URL('version-1.jsonl', import.meta.url), 'utf8');
const ANSWERS = ['Snø in Tromsø', 'Hello', { at: new Date(0), sky: 'rain' }, 'ToolError: No forecast'];

const provider = await startProvider([]);
afterAll(() => provider.close());

function fileOf(content) {
  const path = newPath();
  mkdirSync(dirname(path));
  writeFileSync(path, content);
  return path;
}
const toolOf = (path, mode, fn) => wrapTool({ name: 'look', middleware: [new ReplayMiddleware({ path, mode })] }, fn);
const reversed = (_, value) =>
  value?.constructor === Object ? Object.fromEntries(Object.entries(value).reverse()) : value;

test.each([
  ['as written', (text) => text],
  ['with CRLF', (text) => text.replaceAll('\n', '\r\n')],
  ['with CR', (text) => text.replaceAll('\n', '\r')],
  ['with a BOM', (text) => `\uFEFF${text}`],
  ['with blank lines and spaces', (text) => `\n${text.replaceAll('\n', ' \n\t\n  ')}`],
  ['with no last line break', (text) => text.trimEnd()],
  [
    'with its keys in another order',
    (text) => text.replace(/.+/g, (line) => JSON.stringify(JSON.parse(line), reversed)),
  ],
])('a version 1 file %s is read, and can be added to', async (_, save) => {
  const path = fileOf(save(VERSION_1));
  await toolOf(path, 'auto', async () => 'new')();

  expect(await play({ path, mode: 'replay' }, provider.openaiUrl, vi.fn())).toEqual(ANSWERS);
  expect(await toolOf(path, 'replay', vi.fn())()).toBe('new');
  expect(provider.requests).toEqual([]);
});

test('a version 2 file, as `spanchain run --record` wrote it, is read at any later time', async () => {
  const path = new URL('version-2.jsonl', import.meta.url);
  const answers = ['Snø', 'Hello', { at: new Date(0), found: 'Rain' }, 'RangeError: No forecast'];
  expect(await playVersion2({ path, mode: 'replay' }, provider.openaiUrl)).toEqual(answers);
  expect(provider.requests).toEqual([]);
});

test('adding entries reads the file once, so that a long recording does not slow down', async () => {
  const path = fileOf(VERSION_1);
  const tool = toolOf(path, 'auto', async (city) => city);
  for (const city of 'abc') await tool(city);
  expect(vi.mocked(readFileSync).mock.calls.filter(([read]) => read === path)).toHaveLength(1);
});

const [good] = VERSION_1.split('\n');
const third = (line) => `${good}\r\n\r\n${line}\r\n${good}\r\n`;

test.each([
  [third(good.slice(0, 50)), 'Line 3 of the recording PATH is damaged ('],
  [third('<<<<<<< HEAD'), 'Line 3 of the recording PATH is damaged ('],
  [third('null'), 'Line 3 of the recording PATH is damaged (version is not the number 1 or 2)'],
  [third('{"version":1,"result":1}'), 'is damaged (no request)'],
  [third('{"version":1,"request":1}'), 'is damaged (no single result or error)'],
  [third('{"version":1,"request":1,"pieces":"a","result":1}'), 'is damaged (pieces is not a list)'],
  [third('{"version":1,"request":1,"error":null}'), 'is damaged (error is not an object)'],
  [third('{"version":1,"request":1,"result":{"$type":"Blob"}}'), 'the unknown type Blob'],
  [third('{"version":3}'), 'Line 3 of the recording PATH has format version 3, and this spanchain reads up to 2'],
  [third('{"version":2,"request":{"$type":"List","value":["ab"]},"result":1}'), 'is damaged (the part ab is missing)'],
  ['{"resourceSpans":[]}', 'PATH is a saved run'],
  [Buffer.from(`\uFEFF${VERSION_1}`, 'utf16le'), 'The recording PATH is not UTF-8 text'],
  [Buffer.from(VERSION_1, 'latin1'), 'The recording PATH is not UTF-8 text'],
])('a bad file is refused in every mode, before any call, and left as it is (%#)', async (content, message) => {
  const path = fileOf(content);
  const fn = vi.fn();
  for (const mode of ['replay', 'auto', 'record']) {
    await expect(toolOf(path, mode, fn)()).rejects.toThrow(message.replace('PATH', path));
  }
  expect(fn).not.toHaveBeenCalled();
  expect(readFileSync(path)).toEqual(Buffer.from(content));
});

test('a path that cannot be used is named', async () => {
  const file = fileOf('');
  await expect(toolOf(file, 'replay', vi.fn())()).rejects.toThrow(`${file} is empty`);
  await expect(toolOf(dirname(file), 'auto', vi.fn())()).rejects.toThrow(`${dirname(file)} cannot be read: EISDIR`);
  await expect(toolOf(`${file}/x`, 'auto', vi.fn())()).rejects.toThrow(`${file}/x cannot be written`);
});

test('a killed run keeps what it recorded, and what was there before', async () => {
  const path = fileOf(VERSION_1);
  const { stdout } = await runNode(
    script(`
      import { ReplayMiddleware, wrapTool } from 'spanchain';
      const middleware = [new ReplayMiddleware({ path: ${JSON.stringify(path)}, mode: 'record' })];
      const tool = wrapTool({ name: 'forecast', middleware }, (city) => city.length);
      await tool('Oslo');
      await tool('Bergen');
      process.kill(process.pid, 'SIGKILL');
      console.log('alive');`),
  );
  expect(stdout).toBe('');
  expect(entriesIn(path)).toMatchObject([{}, {}, {}, { result: 4 }, { error: {} }, { result: 6 }]);
});
