import { figuresText, shortName } from '../spans/look.js';
import type { SpanNode } from '../state/run-data.js';
import { chosenTab, select, selected } from '../state/selection.js';
import { agentNameOf, turnLabelOf } from '../state/turns.js';
import { dotted } from '../ui/format.js';
import { LongList } from '../ui/long-list.js';
import { TurnView } from './turn.js';

const TURN_PIXELS = 320;

function open(node: SpanNode): void {
  chosenTab.value = 'Turn';
  select(node, 'jump');
  // The click removes the conversation, and this button with it.
  document.getElementById('panel')?.focus();
}

/** Each message once, under the turn in which it was new. */
export function Conversation({ turns }: { turns: SpanNode[] }) {
  if (turns.length === 0) return <p class="hint">There is no model call yet.</p>;
  const draw = (node: SpanNode) => (
    <section key={node.span.id} class="turn" aria-current={node === selected.value}>
      <button type="button" class="turn-heading" title="Open this turn" onClick={() => open(node)}>
        <b>{turnLabelOf(node)}</b>
        <small class="name">{dotted(agentNameOf(node), shortName(node.span), figuresText(node.span))}</small>
      </button>
      {node.span.notes.map(
        ({ tone, text }, at) =>
          tone === 'red' && (
            <p key={at} class="alert red">
              {text}
            </p>
          ),
      )}
      {node.span.content ? <TurnView node={node} /> : <p class="gap">The content of this call was not captured.</p>}
    </section>
  );
  return <LongList items={turns} draw={draw} pixels={TURN_PIXELS} needed={turns.indexOf(selected.value as SpanNode)} />;
}
