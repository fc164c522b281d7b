/* These check what is drawn. scripts/viewer/measure.js measures how long it takes. */
import { expect, test } from 'vitest';
import { runOf } from '../../../src/runs/model/run.js';
import { PageFeed } from '../../../src/runs/page/feed.js';
import { livePage } from '../../../src/runs/page/page.js';
import { agent, requestOf, spansOf, tool } from '../../runs/files.js';
import { startViewer } from '../../support/viewer.js';
import { asHtml, poll, serve, visit } from './browser.js';
import { assistant, call, result, results, system, user } from './conversations.js';

const COMPLETE = { finished: true, gaps: [], findingsWereOff: false, lostEvents: false, cutLine: undefined };

/** The spans of an agent's run, as the reader gives them. With `history`, each turn sends all earlier messages. */
function agentRun(trace, turns, { history = true, bytes = 0 } = {}) {
  const traceId = trace.toString(16).padStart(8, '0').padEnd(32, 'f');
  let count = 0;
  const span = (operation, name, attributes, content?) => {
    const start = 1.79e9 + trace * 100 + count;
    return {
      ...{ traceId, spanId: `${trace}-${count++}`, parentSpanId: count > 1 ? `${trace}-0` : undefined, events: [] },
      ...{ name: `${operation} ${name}`, start, end: start + (count > 1 ? 1 : 2 * turns + 1), failed: false, content },
      attributes: { 'gen_ai.operation.name': operation, 'gen_ai.agent.name': 'Support', ...attributes },
    };
  };
  const spans = [span('invoke_agent', 'Support', {})];
  const start = [system('Be brief.'), user(`Question ${trace}`)].map((each) => JSON.stringify(each));
  let input = start;
  for (let at = 0; at < turns; at++) {
    const id = `call_${trace}_${at}_`;
    const answer = JSON.stringify(assistant(call(id, 'find_order', { order: at })));
    const attributes = {
      ...{ 'gen_ai.request.model': 'gpt-4o', 'gen_ai.response.id': `re_${id}`, 'spanchain.outcome': 'ok' },
      ...{ 'gen_ai.usage.input_tokens': 100 + at, 'gen_ai.usage.output_tokens': 20, 'spanchain.cost.usd': 0.001 },
    };
    spans.push(span('chat', 'gpt-4o', attributes, { input, output: [answer] }));
    spans.push(span('execute_tool', 'find_order', { 'gen_ai.tool.call.id': id }));
    const found = JSON.stringify(results(result(id, `parcel_${trace}_${at}_ `.padEnd(bytes, 'shipped '))));
    input = [...(history ? input : start), answer, found];
  }
  return spans;
}

const RUNS = {
  '20,000 traces of 5 spans': () => Array.from({ length: 20_000 }, (_, trace) => agentRun(trace, 2)),
  'one trace of 100,001 spans': () => [agentRun(0, 50_000, { history: false })],
  '500 turns of 4 KB': () => [agentRun(0, 500, { bytes: 4096 })],
};

export function largeTests() {
  test.for(Object.keys(RUNS))('%s can be read while an update arrives', async (name) => {
    const traces = RUNS[name]();
    const newest = traces.at(-1);
    const feed = new PageFeed();
    const messageOf = (run) => `data: ${JSON.stringify({ run: 0, update: feed.update(run, { title: name }) })}\n\n`;
    const earlier = runOf(traces.with(-1, newest.slice(0, -2)), COMPLETE);
    const first = messageOf(earlier);
    const later = runOf(traces, COMPLETE);
    later.traces = [...earlier.traces.slice(0, -1), later.traces.at(-1)];
    const second = messageOf(later);
    expect(second.length).toBeLessThan(20_000);

    let stream;
    const events = (response) => {
      stream = response.writeHead(200, { 'content-type': 'text/event-stream' });
      stream.flushHeaders();
    };
    const { page, press, texts, tab, inView } = await visit(serve({ '': asHtml(livePage()), events }));
    page.setDefaultTimeout(120_000);
    await poll(() => stream).toBeDefined();
    expect(await texts('#connection, #empty')).toEqual(['Loading']);
    stream.write(first);
    await page.locator('#cursor').waitFor();
    await press(']');
    stream.write(second);
    await page.locator('#about', { hasText: `${traces.flat().length.toLocaleString('en-US')} spans` }).waitFor();

    const word = `parcel_${traces.length - 1}_${(newest.length - 1) / 2 - 2}_`;
    await page.getByRole('searchbox').fill(word);
    await press('Enter');
    expect([await texts('#matches'), await texts('#panel mark')]).toEqual([['1 match'], [word]]);
    await press('Escape', '[');
    await tab('Conversation');
    expect(await inView('.turn[aria-current=true] .message')).toBe(true);
    await page.getByRole('button', { name: /fold all/i }).click();
    expect(await page.locator('*').count()).toBeLessThan(3000);
  });

  test('past 100,000 spans the viewer drops its oldest traces, and the page says so', async (context) => {
    const { url } = await startViewer(context, ['ui', '--port=0']);
    const traces = Array.from({ length: 102 }, (_, at) => agent(`Agent ${at}`, Array(999).fill(tool('step'))));
    const spans = spansOf(...traces);
    const send = async (from, to) => {
      const body = JSON.stringify(requestOf(spans.slice(from, to)));
      const headers = { 'content-type': 'application/json' };
      expect((await fetch(`${url}/v1/traces`, { method: 'POST', headers, body })).status).toBe(200);
    };
    for (let from = 0; from < 100_000; from += 10_000) await send(from, from + 10_000);
    const { page, texts } = await visit(url);
    page.setDefaultTimeout(120_000);
    await page.locator('#about', { hasText: '100 traces · 100,000 spans' }).waitFor();
    expect([await texts('#notices'), (await texts('.heading .name'))[0]]).toEqual([[''], 'Agent 0']);

    // A late span of a dropped trace must not bring a part of that trace back.
    await send(100_000, 101_000);
    await send(0, 1);
    await send(101_000, 102_000);
    await page.getByText('dropped 2 old traces to stay within 100,000 spans').waitFor();
    expect((await texts('#about'))[0]).toContain('100 traces · 100,000 spans');
    expect((await texts('.heading .name'))[0]).toBe('Agent 2');
  });
}
