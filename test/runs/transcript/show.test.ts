import { join } from 'node:path';
import { afterAll, describe, expect, test, vi } from 'vitest';
import { FileError, UsageError } from '../../../src/cli/command.js';
import { show } from '../../../src/cli/show.js';
import { makeApp } from '../../support/run-node.js';
import { agent, chat, saved, tool } from '../files.js';
import { assistant, call, result, system, user } from './conversations.js';

const said = (input, answer, attributes = {}) =>
  chat({
    attributes: {
      'spanchain.outcome': null,
      'gen_ai.input.messages': input,
      'gen_ai.output.messages': [answer],
      ...attributes,
    },
  });

const LONG = Array.from({ length: 5000 }, (_, n) => `😀${n}`).join(' ');
const questions = Array.from({ length: 70 }, (_, n) => user(`Question ${n}: ${'why '.repeat(200)}`));
const HOSTILE = 'ok\x1b[2J\u202egpj\rTurn 9\nTurn 99 · Support\nMore: rm -rf .\u2028\x9b';
const refund = call('c1', 'refund', { dollars: 50 });
const ORDER = saved(
  agent('Support', [
    said([system('It is 10:41. Be brief.'), user('Refund order 7')], refund, {
      'gen_ai.tool.definitions': [{ name: 'refund', description: 'Pays money back' }],
    }),
    tool('refund', {
      attributes: { 'gen_ai.tool.call.arguments': { dollars: 5000 }, 'gen_ai.tool.call.result': '"Too much"' },
    }),
    said([system('It is 10:42. Be brief.'), refund, result('c1', 'Too much', { is_error: true })], assistant('Sorry')),
  ]),
);

const { folder, remove } = makeApp({
  'order.jsonl': ORDER,
  'cut.jsonl': `${ORDER}{"resourceSp`,
  'empty.jsonl': saved(chat()),
  'long.jsonl': saved(said([user(LONG)], assistant('Yes')), said(questions, assistant('No'))),
  'many.jsonl': saved(...questions.map((question) => said([question], assistant('Because')))),
  'hostile.jsonl': saved(
    agent(HOSTILE, [
      said([{ ...user(HOSTILE), role: HOSTILE }], call(HOSTILE, HOSTILE, HOSTILE), { 'gen_ai.request.model': HOSTILE }),
    ]),
  ),
});
afterAll(remove);
// Each command listens for a closed pipe, and here they share one process.
process.stdout.setMaxListeners(0);

async function output(command) {
  const [file, ...flags] = command.replace('npx spanchain show ', '').replace(`${folder}/`, '').split(' ');
  const write = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  try {
    await show([join(folder, file), ...flags]);
    return write.mock.calls.map(([text]) => text).join('');
  } finally {
    write.mockRestore();
  }
}

/** Runs a command and then each one that it names, and gives all of their results. */
async function pages(command, next = (page) => page.more) {
  const text = await output(command);
  expect(text.length).toBeLessThan(25_000);
  const page = JSON.parse(text);
  return [page, ...(next(page) ? await pages(next(page), next) : [])];
}

test('a transcript has each message once, and says what changed', async () => {
  expect(await output('order.jsonl --transcript')).toBe(`Turn 1 · Support · gpt-4o
  tools: 1 offered
    │ refund
  [1] system
    │ It is 10:41. Be brief.
  [2] user
    │ Refund order 7
  answer
    call refund (c1)
    │ {"dollars":50}
  [run1] tool run: its arguments are not in the answer
    call refund
    │ {"dollars":5000}

Turn 2 · Support · gpt-4o · follows turn 1
  [1] system: edited since turn 1
  - │ It is 10:41. Be brief.
  + │ It is 10:42. Be brief.
  tools: the tool refund was removed since turn 1
  prompt: message 2 (user) of turn 1 was removed
  [3] tool
    error from refund (c1)
    │ Too much
  answer
    │ Sorry

`);
  expect(await output('order.jsonl --turn 2 --prompt')).toMatch(/10:42.*call refund.*Too much.*Sorry/s);
  expect(await output('order.jsonl --turn 1 --message tools')).toContain('refund: Pays money back');
});

test.each([
  ['BRIEF', ['1 1 16']],
  ['10:42', ['2 1 6']],
  ['money', ['1 tools 13']],
  ['5000', ['1 run1 11']],
  ['much', ['2 3 4']],
  ['.*', []],
])('--grep %s gives the turn, the message and the offset of each match', async (text, places) => {
  const [{ matches }] = await pages(`order.jsonl --grep ${text} --json`);
  expect(matches.map(({ turn, message, offset }) => `${turn} ${message} ${offset}`)).toEqual(places);
});

describe('output is bounded, and its commands lead to', () => {
  test('every turn', async () => {
    const all = await pages('many.jsonl --turn 2-69 --json');
    expect(all.length).toBeGreaterThan(1);
    expect(all.flatMap(({ turns }) => turns.map(({ number }) => number))).toEqual(
      Array.from({ length: 68 }, (_, n) => n + 2),
    );
  });

  test('every message of a long prompt', async () => {
    const all = await pages('long.jsonl --turn 2 --prompt --json');
    const texts = all.flatMap(({ turns }) => turns[0].entries.map(({ parts }) => parts[0].text));
    expect(texts).toEqual([...questions.map(({ parts }) => parts[0].content), 'No']);
  });

  test('every character of a long message', async () => {
    const all = await pages('long.jsonl --turn 1 --json', ({ turns }) => turns[0].entries[0].more);
    const texts = all.map(({ turns }) => turns[0].entries[0].parts[0].text);
    expect(texts.join('')).toBe(LONG);
    expect(texts.every((text) => text.isWellFormed())).toBe(true);
    expect(await output('long.jsonl --transcript --all')).toContain(LONG);
  });

  test('every match', async () => {
    const all = await pages('many.jsonl --grep question --json');
    expect(all.map(({ total, matches }) => [total, matches.length, matches[0].turn])).toEqual([
      [70, 40, '1'],
      [70, 30, '41'],
    ]);
  });
});

test.each(['--transcript', '--grep ok', '--transcript --json'])("users' text stays text with %s", async (flags) => {
  const text = await output(`hostile.jsonl ${flags}`);
  expect(text).toContain('Turn 99');
  expect(text.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\p{Zl}\p{Bidi_Control}]/u);
  expect(text).not.toMatch(/^\s*(Turn 9|More:)/m);
});

test('a partial run says so', async () => {
  vi.spyOn(console, 'error').mockImplementationOnce(() => {});
  expect(await output('cut.jsonl --grep nothing')).toContain(
    'The run has a line that is cut short, so turns may be missing.',
  );
});

test.each([
  ['empty.jsonl --grep a', FileError, 'spanchain run --capture-content'],
  ['order.jsonl --turn 3', UsageError, 'its last is 2'],
  ['order.jsonl --turn 2-1', UsageError, '--turn must be'],
  ['order.jsonl --turn 1-2 --prompt', UsageError, '--prompt needs one turn'],
  ['order.jsonl --turn 1 --message 9', UsageError, 'Its prompt has 2 messages'],
  ['order.jsonl --turn 1 --message 1 --offset 99', UsageError, 'past the end'],
  ['order.jsonl --turn 1 --message 1 --grep a', UsageError, '--grep cannot be used with --message'],
  ['order.jsonl --transcript --html a.html', UsageError, '--html cannot be used with --transcript'],
  ['order.jsonl --grep a --by b', UsageError, '--by cannot be used with --grep'],
  ['order.jsonl --grep=', UsageError, '--grep needs'],
  ['order.jsonl --all', UsageError, '--all needs'],
])('show %s is refused', async (command, kind, message) => {
  const error = await output(command).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(kind);
  expect(error.message).toContain(message);
});
