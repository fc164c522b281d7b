/* These assert what is drawn. With PAGE_TIMES=1 they also print the processor time of each step. */
import { expect, test } from 'vitest';
import { runOf } from '../../../src/runs/model/run.js';
import { PageFeed } from '../../../src/runs/page/feed.js';
import { livePage } from '../../../src/runs/page/page.js';
import { asHtml, serve, visit } from './browser.js';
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
    const times = {};
    const inNode = (step, action) => {
      const start = process.cpuUsage();
      const value = action();
      times[step] = Math.round(process.cpuUsage(start).user / 1000);
      return value;
    };
    const feed = new PageFeed();
    const messageOf = (run) => `data: ${JSON.stringify({ run: 0, update: feed.update(run, { title: name }) })}\n\n`;
    const earlier = runOf(traces.with(-1, newest.slice(0, -2)), COMPLETE);
    const first = inNode('first update, in Node', () => messageOf(earlier));
    const later = runOf(traces, COMPLETE);
    later.traces = [...earlier.traces.slice(0, -1), later.traces.at(-1)];
    const second = inNode('next update, in Node', () => messageOf(later));
    expect(second.length).toBeLessThan(20_000);

    let stream;
    const events = (response) => {
      stream = response.writeHead(200, { 'content-type': 'text/event-stream' });
      stream.write(': nothing yet\n\n');
    };
    const { page, press, texts, tab, inView } = await visit(serve({ '': asHtml(livePage()), events }));
    await page.locator('#empty').waitFor();
    const session = await page.context().newCDPSession(page);
    await session.send('Performance.enable', { timeDomain: 'threadTicks' });
    const metric = async (wanted) =>
      (await session.send('Performance.getMetrics')).metrics.find(({ name }) => name === wanted).value;
    const drawn = async (step, action) => {
      const start = await metric('TaskDuration');
      await action();
      await page.evaluate('new Promise((done) => requestAnimationFrame(() => setTimeout(done)))');
      times[step] = Math.round(((await metric('TaskDuration')) - start) * 1000);
    };
    await drawn('open', async () => {
      stream.write(first);
      await page.waitForFunction('window.cursor', undefined, { timeout: 120_000 });
    });
    await drawn('next turn', () => press(']'));
    await drawn('update', async () => {
      stream.write(second);
      await page.waitForFunction(`about.textContent.includes('${traces.flat().length.toLocaleString('en-US')} spans')`);
    });
    const word = `parcel_${traces.length - 1}_${(newest.length - 1) / 2 - 2}_`;
    await drawn('search', () => page.getByRole('searchbox').fill(word));
    await drawn('go to the match', () => press('Enter'));
    expect([await texts('#matches'), await texts('#panel mark')]).toEqual([['1 match'], [word]]);
    await drawn('end the search', () => press('Escape'));
    await drawn('previous turn', () => press('['));
    await drawn('conversation', () => tab('Conversation'));
    expect(await inView('.turn[aria-current=true] .message')).toBe(true);
    await drawn('fold', () => page.getByRole('button', { name: /fold all/i }).click());
    expect(await page.locator('*').count()).toBeLessThan(3000);
    const megabytes = { sent: first.length / 1e6, heap: (await metric('JSHeapUsedSize')) / 1e6 };
    if (process.env.PAGE_TIMES) console.log(name, { milliseconds: times, megabytes });
  });
}
