import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { counted } from '../../../runs/format.js';
import { highlight } from '../../../runs/transcript/highlight.js';
import { Difference } from '../conversation/difference.js';
import { figuresText } from '../spans/look.js';
import { select } from '../state/selection.js';
import { agentNameOf, turnLabelOf } from '../state/turns.js';
import { CopyButton } from '../ui/copy.js';
import { classes, dotted } from '../ui/format.js';
import { LongList } from '../ui/long-list.js';
import { alignTurns, type Turns } from './align.js';
import { isSame, type Pair, pairsOf } from './entries.js';
import { availableSides, firstSides } from './sides.js';

const SIDE_NAMES = ['Before', 'After'];

/** Two runs or two traces side by side, turn by turn. */
export function Comparison() {
  const [chosen, setChosen] = useState<string[]>([]);
  const keys = chosen.length === 2 ? chosen : firstSides();
  // The first choice is kept, so that a trace that arrives does not replace what is being read.
  useEffect(() => void (keys.length === 2 && setChosen(keys)), [keys.join()]);
  const scroller = useRef<HTMLElement>(null);
  useEffect(() => scroller.current?.focus(), []);

  const offered = availableSides(keys);
  const sides = SIDE_NAMES.map((_, at) => offered.find(({ key }) => key === keys[at]));
  const [left = [], right = []] = sides.map((side) => side?.turns());
  const turns = alignTurns(left, right);
  return (
    <div id="comparison">
      <div class="two sides">
        {sides.map((side, at) => (
          <div key={at}>
            <select
              aria-label={SIDE_NAMES[at]}
              value={side?.key ?? ''}
              onChange={({ currentTarget }) => setChosen(keys.with(at, currentTarget.value))}
            >
              {!side && <option value="">Nothing is chosen</option>}
              {offered.map(({ key, label }) => (
                <option key={key} value={key}>
                  {label}
                </option>
              ))}
            </select>
            <small>{side?.figures}</small>
            {side?.warning && <p class="alert yellow">{side.warning}</p>}
          </div>
        ))}
      </div>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: The keyboard has to be able to scroll it. */}
      <section ref={scroller} class="scroller" aria-label="Turn against turn" tabIndex={0}>
        {turns.length === 0 && <p class="hint">A comparison needs two runs, or two traces, that have model calls.</p>}
        <LongList
          key={keys.join()}
          items={turns}
          pixels={200}
          draw={(pair, at) => <TurnPair key={at} turns={pair} isFirst={at === 0} />}
        />
      </section>
    </div>
  );
}

function TurnPair({ turns, isFirst }: { turns: Turns; isFirst: boolean }) {
  const [showsAll, setShowsAll] = useState(false);
  const lacksContent = turns.some((node) => node && !node.span.content);
  const pairs = pairsOf(...turns, isFirst).filter(
    ([one, other]) => !lacksContent || /^(model|error)$/.test((one ?? other)?.label ?? ''),
  );
  const isHidden = (pair: Pair) => isSame(pair) && pair[0]?.label !== 'gap';
  const same = pairs.filter(isHidden).length;
  const shown = [...pairs.entries()].filter(([, pair]) => showsAll || !isHidden(pair));
  return (
    <section class="pair">
      <div class="two">
        {turns.map((node, at) =>
          node ? (
            <button
              key={at}
              type="button"
              class="turn-heading"
              title="Open this turn"
              onClick={() => select(node, 'jump')}
            >
              <b>{turnLabelOf(node)}</b>
              <small class="name">{dotted(agentNameOf(node), figuresText(node.span))}</small>
            </button>
          ) : (
            <p key={at} class="turn-heading dim">
              No such turn
            </p>
          ),
        )}
      </div>
      {lacksContent && <p class="gap">The messages cannot be compared. Save both runs with --capture-content.</p>}
      {same > 0 && !lacksContent && (
        <button type="button" class="divider link" aria-expanded={showsAll} onClick={() => setShowsAll(!showsAll)}>
          {same === pairs.length && 'No difference. '}
          {showsAll ? 'Hide' : 'Show'} {counted(same, 'equal item')}
        </button>
      )}
      <LongList items={shown} pixels={100} draw={([at, pair]) => <EntryPair key={at} pair={pair} />} />
    </section>
  );
}

function EntryPair({ pair }: { pair: Pair }) {
  const [before = '', after = ''] = pair.map((entry) => entry?.text);
  const segments = useMemo(() => highlight(before, after), [before, after]);
  return (
    <div class={classes('two', !isSame(pair) && 'differs')}>
      {pair.map((entry, at) => (
        <article key={at} class={entry ? 'entry' : 'entry absent'}>
          {entry && (
            <>
              <div class="byline">
                <h3>{entry.label}</h3>
                <CopyButton text={() => entry.text} what="text" />
              </div>
              <Difference segments={segments.filter(({ type }) => type !== (at === 0 ? 'added' : 'removed'))} />
            </>
          )}
        </article>
      ))}
    </div>
  );
}
