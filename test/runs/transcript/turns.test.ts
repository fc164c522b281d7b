import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { comparePrompts } from '../../../src/runs/transcript/changes.js';
import { highlight } from '../../../src/runs/transcript/highlight.js';
import { messageText } from '../../../src/runs/transcript/messages.js';
import { agentRun, assistant, call, result, system, turn, turnsIn, user } from './conversations.js';

const previousOf = (turns) => turns.map(({ previous }) => turns.indexOf(previous));
const addedIn = ({ added, input }) => added.map((index) => messageText(input[index]));
const changesIn = (changes) =>
  changes.map(({ type, subject, before, after }) => `${type} ${subject}: ${before}>${after}`);

const [u1, u2, u3] = ['one', 'two', 'three'].map(user);
const [a1, a2, a3] = ['first', 'second', 'third'].map(assistant);

describe('what a turn adds and changes', () => {
  const tool = (name, description = 'Does it') => ({ type: 'function', name, description });
  const before = [system('Be brief.'), u1, call('c1', 'find'), result('c1', 'a long result')];
  const after = (index, ...items) => [...before.toSpliced(index, 1, ...items), a2, u3];

  test.each([
    ['nothing', [...before, a2, u3], []],
    ['the system prompt', after(0, system('Be kind.')), ['edited system: Be brief.>Be kind.']],
    ['a result', after(3, result('c1', '[cleared]')), ['edited message: a long result>[cleared]']],
    ['by a sliding window', after(1), ['removed message: one>']],
    ['by an insertion', after(1, user('Remember this'), u1), ['inserted message: >Remember this']],
    [
      'by a summary',
      [before[0], user('So far: nothing'), a2, u3],
      [
        'removed message: one>',
        'removed message: find({})>',
        'removed message: a long result>',
        'inserted message: >So far: nothing',
      ],
    ],
  ])('when it changes %s', (_, input, changes) => {
    const [, second] = turnsIn(turn(before, a2), turn(input, a3));
    expect(addedIn(second)).toEqual(['three']);
    expect(changesIn(second.changes)).toEqual(changes);
  });

  test('when it changes the tools', () => {
    const [, second] = turnsIn(
      turn([u1], a1, { tools: [tool('a'), tool('b'), tool('c')] }),
      turn([u1, a1, u2], a2, { tools: [tool('b', 'Does more'), tool('a'), tool('d')] }),
    );
    expect(second.changes.map(({ type, subject, name }) => `${type} ${subject} ${name}`)).toEqual([
      'edited tool b',
      'removed tool c',
      'inserted tool d',
      'edited tool order ',
    ]);
  });

  test('an answer that comes back split, respaced and without its reasoning is neither new nor edited', () => {
    const parts = [{ type: 'reasoning', content: 'Hm' }, ...a1.parts, ...call('c1', 'f', '{ "n": 1 }').parts];
    const first = () => turn([u1], { role: 'assistant', parts });
    const [, same] = turnsIn(first(), turn([u1, a1, call('c1', 'f', { n: 1 }), result('c1', 'ok')]));
    expect([addedIn(same), same.changes]).toEqual([['ok'], []]);
    const [, edited] = turnsIn(first(), turn([u1, a1, call('c1', 'f', { n: 2 }), result('c1', 'ok')]));
    expect(changesIn(edited.changes)).toEqual(['edited answer: first\nf({ "n": 1 })>first\nf({"n":2})']);
  });

  test('a repeated question is new, also when a window drops its twin', () => {
    const [, second] = turnsIn(turn([u1, a1, u1], a2), turn([u1, a2, u1], a3));
    expect(second.added).toEqual([2]);
    expect(second.changes.map(({ type }) => type)).toEqual(['removed', 'removed']);
  });

  test('a cut in the file is no change to the prompt', () => {
    const long = 'word '.repeat(100);
    const gap = { role: 'user', parts: [{ type: 'omitted', content: '[2 earlier messages were left out]' }] };
    const [, second] = turnsIn(
      turn([u1, a1, user(`${long}…[cut]`)], a2),
      turn([gap, user(`${long.slice(0, 200)}…[cut]`), a2, u3], a3),
    );
    expect([addedIn(second), second.changes]).toEqual([['three'], []]);
  });

  test('when it edits hundreds of messages at once', () => {
    const history = (text) => Array.from({ length: 300 }, (_, n) => [call(`c${n}`, 'f'), result(`c${n}`, text)]).flat();
    const [, second] = turnsIn(turn(history('long'), a1), turn([...history('gone'), a1, u2], a2));
    expect(changesIn(second.changes)).toEqual(Array(300).fill('edited message: long>gone'));
  });

  test('two prompts of different runs compare after a JSON round trip', () => {
    const [one, other] = [
      [u1, a1, u2],
      [u1, a1, u3],
    ].map((input) => JSON.parse(JSON.stringify(turnsIn(turn(input))[0])));
    expect(changesIn(comparePrompts(one, other))).toEqual(['edited message: two>three']);
  });

  test('a highlight has both texts whole, and splits no character', () => {
    const text = fc.string({ unit: fc.constantFrom('a', 'b', ' ', '\n', '😀', '😁', '𐘀') });
    const check = (was, is) => {
      const segments = highlight(was, is);
      const without = (type) => segments.flatMap((each) => (each.type === type ? [] : each.text)).join('');
      expect([without('added'), without('removed')]).toEqual([was, is]);
      expect(segments.every((each) => each.text.isWellFormed())).toBe(true);
    };
    fc.assert(fc.property(text, text, check), { seed: 1, numRuns: 300 });
    expect(highlight('It is 10:41.', 'It is 10:42.').map((each) => each.text)).toEqual(['It is 10:4', '1', '2', '.']);
  });
});

describe('the turn before', () => {
  test("of a parent is its own, and not its subagent's that was given the same history", () => {
    const parent = agentRun('Parent');
    const child = agentRun('Child', { parentSpanId: parent.spanId });
    const [inParent, inChild] = [parent, child].map(({ spanId }) => ({ parentSpanId: spanId }));
    const turns = turnsIn(
      ...[parent, child],
      turn([u1], call('c1', 'delegate'), inParent),
      turn([u1], a1, inChild),
      turn([u1, a1, u2], a2, inChild),
      turn([u1, call('c1', 'delegate'), result('c1', 'second')], a3, inParent),
    );
    expect(previousOf(turns)).toEqual([-1, -1, 1, 0]);
  });

  test.each([1, 3, Infinity])('is found among 20 interleaved chats that all say OK, in windows of %d', (window) => {
    const histories = Array.from({ length: 20 }, () => []);
    const spans = [0, 1, 2, 3, 4].flatMap((round) =>
      histories.map((history, chat) => {
        const input = [...history.slice(-2 * window), user(`Chat ${chat}, question ${round}`)];
        history.push(input.at(-1), assistant('OK'));
        return turn(input, assistant('OK'), { traceId: `${chat} ${round}` });
      }),
    );
    expect(previousOf(turnsIn(...spans))).toEqual(spans.map((_, at) => Math.max(at - 20, -1)));
  });

  test('is in the same run when two runs say the very same', () => {
    const inRun = (traceId) => [turn([u1], a1, { traceId }), turn([u1, a1, u2], a1, { traceId })];
    expect(previousOf(turnsIn(...inRun('a'), ...inRun('b')))).toEqual([-1, 0, -1, 2]);
  });

  test('is in an earlier run with the same conversation id, and never in one with another', () => {
    const inChat = (id, traceId) => ({ traceId, attributes: { 'gen_ai.conversation.id': id } });
    const turns = turnsIn(
      turn([u1], a1, inChat('x', 'a')),
      turn([u1], a1, inChat('y', 'b')),
      turn([a1, u2], a2, inChat('x', 'c')),
    );
    expect(previousOf(turns)).toEqual([-1, -1, 0]);
  });

  test('of a second try is the try that failed', () => {
    const turns = turnsIn(turn([u1], a1), turn([u1, a1, u2], undefined, { failed: true }), turn([u1, a1, u2], a2));
    expect([previousOf(turns), turns[2].added]).toEqual([[-1, 0, 1], []]);
  });

  test('is named by previous_response_id, or by the call that a result answers', () => {
    const turns = turnsIn(
      turn([u1], a1, { attributes: { 'gen_ai.response.id': 'r1' } }),
      turn([u3], a3, { traceId: 'b' }),
      turn([u2], call('c1', 'f'), { traceId: 'c', attributes: { 'gen_ai.request.previous_response.id': 'r1' } }),
      turn([result('c1', 'ok')], a2, { traceId: 'd' }),
    );
    expect(previousOf(turns)).toEqual([-1, -1, 0, 2]);
    expect(turns.slice(2)).toMatchObject(Array(2).fill({ history: 'provider', added: [0], changes: [] }));
  });

  test("of an agent's unrelated question is compared only in its system prompt", () => {
    const [, second] = turnsIn(turn([system('It is 1.'), u1], a1), turn([system('It is 2.'), u2], a2));
    expect([second.history, addedIn(second)]).toEqual(['none', ['two']]);
    expect(changesIn(second.changes)).toEqual(['edited system: It is 1.>It is 2.']);
  });
});
