import { EVENT, EVENT_ATTRIBUTE } from '../../telemetry/events.js';
import { counted, whole } from '../format.js';
import { agentOf, numberIn, type Span, type SpanEvent, textIn } from './span.js';

/** The findings of one kind, agent and location. */
export interface Finding {
  kind: string;
  agent: string | undefined;
  where: string;
  count: number;
  wastedUsd: number | undefined;
  /** The detail of the latest finding that had one. */
  detail: string | undefined;
}

/** Limits the memory of a long-running process. Further groups are left out. */
const MAX_GROUPS = 10_000;

export const isFinding = ({ name }: SpanEvent): boolean => name === EVENT.finding;

export const findingOf = ({ attributes }: SpanEvent, agent?: string): Finding => ({
  kind: textIn(attributes, EVENT_ATTRIBUTE.findingKind) ?? 'finding',
  agent,
  where: textIn(attributes, EVENT_ATTRIBUTE.findingWhere) ?? '',
  count: 1,
  wastedUsd: numberIn(attributes, EVENT_ATTRIBUTE.findingWasted),
  detail: textIn(attributes, EVENT_ATTRIBUTE.findingDetail),
});

/** Message indexes are ignored, because the same problem has a higher index on each turn. */
export const groupKey = ({ kind, agent, where }: Finding): string =>
  JSON.stringify([kind, agent, where.replace(/^messages\[\d+\]$/, 'messages')]);

export class Findings {
  readonly #groups = new Map<string, Finding>();
  readonly #callsByAgent = new Map<string | undefined, number>();

  countModelCall(span: Span): void {
    this.#countCalls(agentOf(span), 1);
  }

  add(span: Span): void {
    for (const event of span.events.filter(isFinding)) this.#addFinding(findingOf(event, agentOf(span)));
  }

  /** Adds the findings of later calls. */
  merge(other: Findings): void {
    for (const [agent, calls] of other.#callsByAgent) this.#countCalls(agent, calls);
    for (const group of other.#groups.values()) this.#addFinding({ ...group });
  }

  #countCalls(agent: string | undefined, count: number): void {
    const calls = this.#callsByAgent.get(agent);
    if (calls !== undefined || this.#callsByAgent.size < MAX_GROUPS)
      this.#callsByAgent.set(agent, (calls ?? 0) + count);
  }

  #addFinding(finding: Finding): void {
    const group = this.#groups.get(groupKey(finding));
    if (group) {
      group.count += finding.count;
      group.detail = finding.detail ?? group.detail;
      if (finding.wastedUsd !== undefined) group.wastedUsd = (group.wastedUsd ?? 0) + finding.wastedUsd;
    } else if (this.#groups.size < MAX_GROUPS) this.#groups.set(groupKey(finding), finding);
  }

  /** The most expensive first, each with a title and advice. */
  list(): (Finding & Wording)[] {
    return [...this.#groups.values()]
      .sort((a, b) => (b.wastedUsd ?? 0) - (a.wastedUsd ?? 0) || b.count - a.count)
      .map((group) => {
        const { title, advice } = wordingOf(group, this.#callsByAgent.get(group.agent) ?? 0);
        return { ...group, title, advice };
      });
  }
}

export function totalWaste(findings: readonly Finding[]): number | undefined {
  const priced = findings.flatMap(({ wastedUsd }) => wastedUsd ?? []);
  return priced.length > 0 ? priced.reduce((sum, usd) => sum + usd) : undefined;
}

interface Wording {
  title: string;
  advice: string | undefined;
}

function wordingOf({ kind, agent, where, count, detail }: Finding, calls: number): Wording {
  const who = agent ?? 'the app';
  const some = count <= calls ? `${whole(count)} of ${counted(calls, 'call')}` : counted(count, 'call');
  const onCalls = `on ${some}${agent === undefined ? '' : ` of ${agent}`}`;
  switch (kind) {
    case 'prompt_cache_miss':
      return {
        title: `prompt cache missed ${onCalls}`,
        advice:
          detail?.replace(';', count > 1 && count >= calls - 1 ? ' on every call;' : ';') ??
          `${where} changes between calls`,
      };
    case 'prompt_cache_unused':
      return { title: `prompt cache unused ${onCalls}`, advice: detail ?? `a cache marker belongs at ${where}` };
    case 'tool_loop':
      return {
        title: `${who} ${detail ?? `kept calling ${where} with the same arguments and result`}`,
        advice: undefined,
      };
    case 'repeated_call':
      return { title: `${who} repeated a request to ${where} ${counted(count, 'time')}`, advice: detail };
    case 'large_tool_result':
      return {
        title: `a result of ${where} filled the context ${onCalls}`,
        advice: detail ?? 'return less, or trim it once used',
      };
    case 'output_truncated':
      return { title: `the answer was cut at ${where} ${onCalls}`, advice: detail };
    default:
      return { title: `${kind.replaceAll('_', ' ')} ${onCalls}`, advice: detail ?? (where || undefined) };
  }
}
