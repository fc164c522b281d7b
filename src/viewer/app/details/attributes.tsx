import { duration } from '../../../runs/format.js';
import { entriesOf } from '../state/content.js';
import type { SpanNode } from '../state/run-data.js';
import { Clipped } from '../ui/clipped.js';

/** A name may wrap after each dot. */
const breakable = (name: string) => name.split(/(?<=\.)/).flatMap((part) => [part, <wbr key={part} />]);

const Pairs = ({ entries }: { entries: [string, unknown][] }) => (
  <dl>
    {entries.map(([name, value]) => (
      <div key={name}>
        <dt>{breakable(name)}</dt>
        <dd>
          <Clipped text={typeof value === 'string' ? value : JSON.stringify(value)} />
        </dd>
      </div>
    ))}
  </dl>
);

export function AttributeList({ node: { span, trace } }: { node: SpanNode }) {
  const sorted = entriesOf(trace.run, span.attributes).sort(([a], [b]) => a.localeCompare(b));
  return <Pairs entries={[['span name', span.name], ...sorted, ['trace id', trace.id], ['span id', span.id]]} />;
}

export const EventList = ({ node: { span, trace } }: { node: SpanNode }) => (
  <ul class="events">
    {span.notes.map(({ start, tone, text, attributes }, at) => (
      <li key={at}>
        <time>+{duration(Math.max(start, 0))}</time>
        <div>
          <div class={`event ${tone}`}>
            <Clipped text={text} />
          </div>
          <Pairs entries={entriesOf(trace.run, attributes)} />
        </div>
      </li>
    ))}
  </ul>
);
