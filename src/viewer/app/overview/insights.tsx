import { signal } from '@preact/signals';
import { counted, short, whole } from '../../../runs/format.js';
import type { CostRow, Listed, Overview, PageFinding } from '../../../runs/page/data.js';
import { allNodes } from '../state/run-data.js';
import { shown } from '../state/runs.js';
import { nextOf, selected, selection, selectNotable } from '../state/selection.js';
import { length } from '../ui/format.js';
import { roving } from '../ui/roving.js';
import { Tabs } from '../ui/tabs.js';
import { ContextChart } from './context-chart.js';

type Name = 'Findings' | 'Context' | 'Cost';

/** A phone has no room for these until they are asked for. */
const chosen = signal<Name | 'none' | undefined>(matchMedia('(max-width: 860px)').matches ? 'none' : undefined);

/** The pane below the waterfall. Pressing the open tab closes it. */
export function Insights({ findings, agents, models }: Overview) {
  const tabs = [
    ...(findings.count ? [{ name: 'Findings' as const, count: findings.count }] : []),
    { name: 'Context' as const },
    { name: 'Cost' as const },
  ];
  const open =
    chosen.value === 'none'
      ? undefined
      : (tabs.find(({ name }) => name === (chosen.value ?? 'Findings'))?.name ?? 'Context');
  const choose = (name: Name) => {
    chosen.value = name === open ? 'none' : name;
  };
  // The first finding of a live run takes the chart's place, unless the user has been using the chart.
  const keepOpen = () => {
    chosen.value = open;
  };
  return (
    <section id="insights" aria-label="Findings, context and cost">
      <Tabs label="Summaries" tabs={tabs} open={open} choose={choose} />
      {open && (
        <div role="tabpanel" aria-label={open} onFocusIn={keepOpen}>
          {open === 'Findings' && <Findings {...findings} />}
          {open === 'Context' && <ContextChart />}
          {open === 'Cost' && (
            <div id="costs">
              <Costs kind="agent" {...agents} />
              <Costs kind="model" {...models} />
            </div>
          )}
        </div>
      )}
    </section>
  );
}

const More = ({ count }: { count: number }) => (count > 0 ? <li class="dim">and {whole(count)} more</li> : null);

/** The first press goes to the finding's first span, and each further one to the next. */
function goTo({ key }: PageFinding): void {
  const nodes = shown.value.run
    ?.derived(allNodes)
    .filter(({ span }) => span.notes.some((note) => note.finding === key));
  const isAtOne = selection.value?.by !== 'address' && selected.value && nodes?.includes(selected.value);
  selectNotable(isAtOne ? nextOf(nodes ?? []) : nodes?.[0], 'jump');
}

const Findings = ({ rows, count }: Listed<PageFinding>) => (
  <ul id="findings" onKeyDown={roving(false)}>
    {rows.map((finding, index) => (
      <li key={finding.key}>
        <button type="button" tabIndex={index === 0 ? 0 : -1} title="Go to its next span" onClick={() => goTo(finding)}>
          <span>
            <b>{finding.title}</b>
            <small>{finding.advice}</small>
          </span>
          {finding.waste && <strong>{finding.waste} wasted</strong>}
        </button>
      </li>
    ))}
    <More count={count - rows.length} />
  </ul>
);

const Costs = ({ kind, rows, count }: { kind: 'agent' | 'model' } & Listed<CostRow>) => (
  <div>
    <h2>By {kind}</h2>
    <ul>
      {rows.map(({ name, calls, tokens, share, cost }) => (
        <li key={name} class={kind}>
          <span class="name" title={name}>
            {name}
          </span>
          <strong>{cost}</strong>
          <div class="meter">
            <i style={{ width: length(share) }} />
          </div>
          <small>
            {counted(calls, 'call')} · {short(tokens)} tokens
          </small>
        </li>
      ))}
      <More count={count - rows.length} />
    </ul>
  </div>
);
