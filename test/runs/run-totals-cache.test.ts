import fc from 'fast-check';
import { expect, test } from 'vitest';
import { runOfTraces } from '../../src/runs/model/run.js';
import { traceOf } from '../../src/runs/model/trace.js';
import { RunTotalsCache } from '../../src/viewer/server/run-totals-cache.js';
import { finding } from './files.js';

const COMPLETE = { finished: true, gaps: [], findingsWereOff: false, lostEvents: false, cutLine: undefined };

/** The costs are binary fractions, so that their sums are exact in any order. */
const KINDS = [
  { 'gen_ai.usage.input_tokens': 100, 'gen_ai.usage.cache_read.input_tokens': 40, 'spanchain.cost.usd': 0.5 },
  { 'gen_ai.usage.output_tokens': 7, 'gen_ai.agent.name': 'Bot', 'spanchain.context.system_tokens': 9 },
  { 'spanchain.source': 'cache', 'spanchain.cost.saved_usd': 0.25 },
  { 'spanchain.source': 'replay', 'spanchain.replay.cost_usd': 2 },
  { 'gen_ai.request.model': 'other', 'gen_ai.request.stream': true },
  { 'gen_ai.operation.name': 'execute_tool' },
  { 'gen_ai.operation.name': 'invoke_agent' },
];
const OURS = { 'gen_ai.operation.name': 'chat', 'spanchain.outcome': 'ok', 'gen_ai.response.id': 'same' };
const ATTRIBUTES = [
  ...KINDS.map((kind) => ({ ...OURS, ...kind })),
  { 'spanchain.unread': true, 'server.address': 'api.openai.com' },
  // Another library's span for one of our calls, if the two overlap.
  { 'gen_ai.operation.name': 'chat', 'gen_ai.response.id': 'same', 'gen_ai.usage.input_tokens': 100 },
];

function traceFrom({ kind, start, failed, wasted }, at) {
  const events = wasted ? [{ ...finding('tool_loop', 'search', wasted, `detail ${at}`), time: start }] : [];
  const span = { traceId: `t${at}`, spanId: `s${at}`, name: 'call', start, end: start + 1, failed, events };
  // A large count fills a block with a few traces.
  return { ...traceOf([{ ...span, attributes: { ...ATTRIBUTES[kind] } }]), spanCount: 400 };
}

const totalsOf = (totals) => ({ ...totals, cachedShare: totals.cachedShare, routes: totals.unread.routes() });

const comparable = ({ traces, summary, byAgent, byModel }) => ({
  traces: traces.map(({ traceId, calls }) => [traceId, calls.length]),
  totals: totalsOf(summary.totals),
  findings: summary.findings.list(),
  lastContext: summary.lastContext,
  groups: [...byAgent, ...byModel].map(([name, totals]) => [name, totalsOf(totals)]),
});

test('totals that are added up in blocks equal those of the whole run, as traces come and go', () => {
  const fields = { kind: fc.nat(ATTRIBUTES.length - 1), start: fc.nat(40), failed: fc.boolean(), wasted: fc.nat(2) };
  fc.assert(
    fc.property(fc.array(fc.record(fields), { maxLength: 40, size: 'max' }), (specs) => {
      const [cache, all] = [new RunTotalsCache(), specs.map(traceFrom)];
      for (let end = 0; end <= all.length; end += 4) {
        const traces = all.slice(Math.max(end - 22, 0), end);
        const completeness = { ...COMPLETE, gaps: end % 8 ? ['lacks a span'] : [] };
        expect(comparable(cache.totalsOf(traces, completeness))).toEqual(comparable(runOfTraces(traces, completeness)));
      }
    }),
    { seed: 1, numRuns: 50 },
  );
});
