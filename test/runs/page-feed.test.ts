import fc from 'fast-check';
import { expect, test } from 'vitest';
import { runOf } from '../../src/runs/model/run.js';
import { PageFeed } from '../../src/runs/page/feed.js';
import { patched, patchOf } from '../../src/runs/page/patch.js';

const COMPLETE = { finished: true, gaps: [], findingsWereOff: false, lostEvents: false, cutLine: undefined };
const message = (role, content) => JSON.stringify({ role, parts: [{ type: 'text', content }] });

/** Each turn sends the whole history after a system prompt of its own. */
function conversation(traceId, turns) {
  const history = Array.from({ length: turns }, (_, at) => message('user', `${traceId} says ${at}.`));
  return history.map((_, at) => ({
    ...{ traceId, spanId: `${traceId}${at}`, name: 'chat', start: at, end: at + 1, failed: false, events: [] },
    attributes: { 'gen_ai.operation.name': 'chat' },
    content: { input: [message('system', `It is ${at}.`), ...history.slice(0, at + 1)] },
  }));
}

const update = (feed, ...traces) => feed.update(runOf(traces, COMPLETE), { title: 'run' });

test('a patch turns the earlier list into the later one', () => {
  const lists = fc.array(fc.nat(8));
  fc.assert(
    fc.property(lists, lists, (before, after) => void expect(patched(before, patchOf(before, after))).toEqual(after)),
    { seed: 1 },
  );
});

test('the data of a conversation does not grow with the square of its turns', () => {
  const [small, large] = [250, 1000].map(
    (turns) => JSON.stringify(update(new PageFeed(), conversation('a', turns))).length,
  );
  // The square would give 16.
  expect(large / small).toBeLessThan(6);
});

test('a later update has only the spans and texts that are new', () => {
  const [feed, spans] = [new PageFeed(), conversation('a', 50)];
  update(feed, spans.slice(0, 49));
  const { traces, texts } = update(feed, spans);
  expect(traces[0].spans).toEqual([[0, 49], expect.objectContaining({ id: 'a49' })]);
  expect(
    Object.values(texts)
      .join()
      .match(/a says \d+/g),
  ).toEqual(['a says 49']);
});

test('the texts of a trace that went are forgotten, and are sent again if it comes back', () => {
  const [feed, a, b] = [new PageFeed(), conversation('a', 50), conversation('b', 50)];
  const said = (texts) =>
    Object.values(texts)
      .join()
      .match(/. says/g);
  const { texts } = update(feed, a, b);
  const { gone, forgotten } = update(feed, b);
  expect([gone, said(forgotten.map((id) => texts[id]))]).toEqual([['a'], Array(50).fill('a says')]);
  expect(said(update(feed, a, b).texts)).toEqual(Array(50).fill('a says'));
});
