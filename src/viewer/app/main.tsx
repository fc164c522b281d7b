import { render } from 'preact';
import type { PageData } from '../../runs/page/data.js';
import { Comparison } from './compare/comparison.js';
import { Details } from './details/details.js';
import { onKey } from './keys.js';
import { Header } from './overview/header.js';
import { Insights } from './overview/insights.js';
import { EmptyState, Notices } from './overview/notices.js';
import { Totals } from './overview/totals.js';
import { Toolbar } from './spans/toolbar.js';
import { Tree } from './spans/tree.js';
import { followAddress } from './state/address.js';
import { connect, connection, receive, shown } from './state/runs.js';
import { view } from './state/selection.js';
import { restoreTheme } from './state/theme.js';

function App() {
  const { run } = shown.value;
  const hasTraces = run !== undefined && run.traces.length > 0;
  return (
    <>
      <Header />
      <Notices />
      {view.value === 'compare' && <Comparison />}
      {/* This stays mounted while the comparison is open, so that it keeps its scroll position. */}
      <main class={view.value}>
        {hasTraces && <Totals tiles={run.overview.tiles} />}
        {hasTraces && (
          <section id="spans" aria-label="Traces">
            <Toolbar />
            <Tree />
            <Insights {...run.overview} />
          </section>
        )}
        {hasTraces || connection.value === 'saved' ? <Details /> : connection.value !== 'connecting' && <EmptyState />}
      </main>
    </>
  );
}

restoreTheme();
const embedded = document.getElementById('data');
if (embedded) {
  const updates: PageData = JSON.parse(embedded.textContent);
  embedded.remove();
  for (const [index, update] of updates.entries()) receive(index, update, true);
  if (updates.length > 1 && !location.hash) history.replaceState(null, '', '#compare');
} else {
  connection.value = 'connecting';
  connect();
}
followAddress();
addEventListener('keydown', onKey);
render(<App />, document.body);
