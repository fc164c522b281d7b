import { invalid, knownOptions, list, oneOf } from '../../core/util/check.js';
import { printable } from '../../core/util/text.js';
import type { FindingKind } from '../../telemetry/findings/finding.js';
import type { CapturedFinding, Telemetry } from '../capture/telemetry.js';
import { cannotTell, findingsDoubt } from './cannot-tell.js';
import { type Equals, type Expected, type ExpectedText, section, type Verdict } from './compare.js';
import { search } from './search.js';

const FINDING_KINDS: readonly FindingKind[] = [
  'prompt_cache_miss',
  'prompt_cache_unused',
  'tool_loop',
  'repeated_call',
  'large_tool_result',
  'output_truncated',
];

export interface ExpectedFinding {
  where?: ExpectedText;
  agent?: ExpectedText;
  /** How many must match. Default: one or more. */
  count?: Expected<number>;
}

function findingsOf(matcher: string, { findings }: Telemetry): readonly CapturedFinding[] {
  if (!findings) throw invalid(`${matcher}: the capture's explain`, 'on', false);
  return findings;
}

const linesOf = (findings: readonly CapturedFinding[]) =>
  findings.map(({ kind, where, agent, detail }) =>
    printable(`${kind} at ${where}${agent ? ` in ${agent}` : ''}${detail ? `: ${detail}` : ''}`),
  );

export function matchFinding(
  equals: Equals,
  telemetry: Telemetry,
  kind: FindingKind,
  options: ExpectedFinding,
): Verdict {
  const matcher = 'toHaveFinding';
  const findings = findingsOf(matcher, telemetry);
  return search(equals, {
    matcher,
    noun: 'finding',
    candidates: findings.map((finding) => ({ ...finding, name: finding.kind, attributes: {} })),
    name: oneOf(`${matcher}: the kind`, kind, FINDING_KINDS),
    options: { ...knownOptions(matcher, options, ['where', 'agent', 'count']), attributes: undefined },
    doubt: () => findingsDoubt(telemetry),
    recorded: () => linesOf(findings),
  });
}

export function matchNoFindings(telemetry: Telemetry, options: { ignore?: readonly FindingKind[] }): Verdict {
  const matcher = 'toHaveNoFindings';
  const ignored = list(`${matcher}: ignore`, knownOptions(matcher, options, ['ignore']).ignore ?? []);
  for (const kind of ignored) oneOf(`${matcher}: each of ignore`, kind, FINDING_KINDS);
  const found = findingsOf(matcher, telemetry).filter(({ kind }) => !ignored.includes(kind));
  const pass = found.length === 0;
  const doubt = pass && findingsDoubt(telemetry);
  if (doubt) throw cannotTell(matcher, doubt);
  return {
    pass,
    message: () =>
      pass ? 'Expected a finding, but there is none.' : `Expected no findings.${section('Found', linesOf(found))}`,
  };
}
