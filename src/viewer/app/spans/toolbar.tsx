import { counted } from '../../../runs/format.js';
import { allNodes, type RunData } from '../state/run-data.js';
import { connection, shown } from '../state/runs.js';
import { query } from '../state/search.js';
import { select, selected } from '../state/selection.js';
import { found } from './matches.js';
import { endSearch, goToNextMatch } from './moves.js';
import { foldOrUnfoldAll, ORDERS, order, rows, withMiddleware } from './outline.js';

const hasMiddleware = (run: RunData) => run.derived(allNodes).some(({ span }) => span.kind === 'chain');

function onSearchKey(event: KeyboardEvent): void {
  if (event.isComposing || !['Enter', 'ArrowDown', 'Escape'].includes(event.key)) return;
  event.preventDefault();
  if (event.key === 'Enter') goToNextMatch();
  else document.getElementById('tree')?.focus();
  if (event.key === 'Escape') endSearch();
}

export function Toolbar() {
  const { run } = shown.value;
  const newest = run?.traces.at(-1);
  return (
    <div id="toolbar">
      <input
        id="search"
        type="search"
        placeholder="Search  /"
        aria-label="Search names, attributes and messages"
        value={query.value}
        onInput={({ currentTarget }) => {
          query.value = currentTarget.value;
        }}
        onKeyDown={onSearchKey}
      />
      <output id="matches" for="search">
        {found.value && counted(found.value.matches.size, 'match', 'matches')}
      </output>
      {connection.value === 'live' && newest && newest !== selected.value?.trace && (
        <button type="button" class="link" onClick={() => select(newest.nodes[newest.mainSpan], 'jump')}>
          Newest trace
        </button>
      )}
      {run?.derived(hasMiddleware) && (
        <label>
          <input
            type="checkbox"
            checked={withMiddleware.value}
            onChange={({ currentTarget }) => {
              withMiddleware.value = currentTarget.checked;
            }}
          />{' '}
          Middleware
        </label>
      )}
      {run && run.traces.length > 1 && (
        <select
          aria-label="Order of the traces"
          value={order.value}
          onChange={({ currentTarget }) => {
            order.value = currentTarget.value as keyof typeof ORDERS;
          }}
        >
          {Object.keys(ORDERS).map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      )}
      <button type="button" class="quiet" onClick={foldOrUnfoldAll}>
        {rows.value.some(({ folded }) => folded) ? 'Unfold all' : 'Fold all'}
      </button>
    </div>
  );
}
