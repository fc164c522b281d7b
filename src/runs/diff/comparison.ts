import type { Finding } from '../model/findings.js';
import type { Run } from '../model/run.js';
import { partialNotice, partialReasons } from '../notices.js';
import { comparedNames } from './inferred-agents.js';
import { diffPrompts, type PromptComparison } from './prompts/compare.js';
import { diffTools, type ToolDiff } from './tools.js';

/** The findings of one kind and agent. Their location is ignored, because any edit to a prompt can shift an index. */
export interface FindingChange {
  kind: string;
  agent: string | undefined;
  before: number;
  after: number;
}

export const SIDES = ['before', 'after'] as const;
export type Side = (typeof SIDES)[number];

export interface Comparison {
  before: Run;
  after: Run;
  tools: ToolDiff[];
  prompts: PromptComparison;
  findings: FindingChange[];
}

export function compare(before: Run, after: Run): Comparison {
  const findings = new Map<string, FindingChange>();
  const names = comparedNames(before, after);
  const add = (side: Side, { kind, agent: ownName, count }: Finding) => {
    const agent = names[side](ownName);
    const key = JSON.stringify([kind, agent]);
    const change = findings.get(key) ?? { kind, agent, before: 0, after: 0 };
    change[side] += count;
    findings.set(key, change);
  };
  for (const finding of after.summary.findings.list()) add('after', finding);
  for (const finding of before.summary.findings.list()) add('before', finding);
  const prompts = diffPrompts(before, after, names);
  return { before, after, tools: diffTools(before, after, names), prompts, findings: [...findings.values()] };
}

/** A warning for each partial run. */
export const warningsOf = (comparison: Comparison): string[] =>
  SIDES.flatMap((side) => partialNotice(partialReasons(comparison[side]), `The run ${side}`) ?? []);

/** The assumption that gates make about a file without run records, such as an export from Jaeger. */
export function assumptionOf(comparison: Comparison): string | undefined {
  const silent = SIDES.filter((side) => comparison[side].completeness.finished === undefined);
  if (silent.length === 0) return undefined;
  const [who, theyAre] = silent.length > 1 ? ['The files do', 'they are'] : [`The file ${silent[0]} does`, 'it is'];
  return `${who} not say how the run ended or whether it was sampled. Gates assume ${theyAre} complete.`;
}

export const findingLabel = ({ kind, agent }: FindingChange): string =>
  `${kind.replaceAll('_', ' ')}${agent === undefined ? '' : ` in ${agent}`}`;

/** For example +40% or -2.5%, with enough digits that a small change does not show as 0. */
export function relativeChange(before: number, after: number): string {
  if (isSame(before, after)) return '';
  if (before === 0) return 'new';
  const change = Math.abs(after / before - 1) * 100;
  const digits = change < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 };
  return `${after > before ? '+' : '-'}${change.toLocaleString('en-US', digits)}%`;
}

/** Sums of costs have floating-point errors in their last digits. */
export const isSame = (a: number, b: number): boolean => Math.abs(a - b) <= Math.abs(a) * 1e-9;
