import { batch } from '@preact/signals';
import { useEffect } from 'preact/hooks';
import { counted, duration } from '../../../runs/format.js';
import type { Overview } from '../../../runs/page/data.js';
import { canCompare } from '../compare/sides.js';
import { connection, runIndex, runs, shown } from '../state/runs.js';
import { selectFirst, selection, view } from '../state/selection.js';
import { switchTheme } from '../state/theme.js';
import { dateAndTime, dotted } from '../ui/format.js';

const CONNECTION_LABELS = { connecting: 'Loading', live: 'Live', lost: 'Disconnected' };

function showRun(index: number): void {
  const run = runs.value[index];
  batch(() => {
    runIndex.value = index;
    selection.value = undefined;
    if (run) selectFirst(run, 'jump');
  });
}

export function toggleComparison(): void {
  if (view.value === 'compare') view.value = 'spans';
  else if (canCompare.value) view.value = 'compare';
}

const about = ({ services, start, seconds, spanCount }: Overview, traces: number) =>
  dotted(...services, dateAndTime(start), counted(traces, 'trace'), counted(spanCount, 'span'), duration(seconds));

export function Header() {
  const { run } = shown.value;
  const title = run?.overview.title;
  const isComparing = view.value === 'compare';
  useEffect(() => {
    document.title = dotted(title, 'spanchain');
  }, [title]);
  return (
    <header>
      <svg class="logo" viewBox="0 0 28 28" role="img" aria-label="spanchain">
        <rect class="agent" x="1" y="3" width="26" height="6" rx="3" />
        <rect class="model" x="5" y="11" width="13" height="6" rx="3" />
        <rect class="tool" x="14" y="19" width="11" height="6" rx="3" />
      </svg>
      <h1>
        {isComparing ? (
          'Side by side'
        ) : runs.value.length > 1 ? (
          <select
            aria-label="Run"
            value={runIndex.value}
            onChange={({ currentTarget }) => showRun(+currentTarget.value)}
          >
            {runs.value.map(({ overview }, index) => (
              <option key={index} value={index}>
                {overview.title}
              </option>
            ))}
          </select>
        ) : (
          (title ?? 'spanchain')
        )}
      </h1>
      {connection.value !== 'saved' && (
        <span id="connection" class={connection.value}>
          {CONNECTION_LABELS[connection.value]}
        </span>
      )}
      <p id="about">{!isComparing && run?.traces[0] && about(run.overview, run.traces.length)}</p>
      {(isComparing || canCompare.value) && (
        <button type="button" class="outlined" aria-pressed={isComparing} title="Key: c" onClick={toggleComparison}>
          Compare
        </button>
      )}
      <button id="theme" type="button" class="quiet" aria-label="Switch between light and dark" onClick={switchTheme}>
        ◐
      </button>
    </header>
  );
}
