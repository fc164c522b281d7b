import { whole } from '../../../runs/format.js';
import { roving } from './roving.js';

interface Props<Name> {
  label: string;
  tabs: readonly { name: Name; count?: number }[];
  open: Name | undefined;
  choose(name: Name): void;
}

export function Tabs<Name extends string>({ label, tabs, open, choose }: Props<Name>) {
  return (
    <div class="tabs" role="tablist" aria-label={label} onKeyDown={roving(true)}>
      {tabs.map(({ name, count }) => (
        <button
          key={name}
          type="button"
          role="tab"
          aria-selected={name === open}
          tabIndex={name === (open ?? tabs[0]?.name) ? 0 : -1}
          onClick={() => choose(name)}
        >
          {name}
          {count !== undefined && <small> {whole(count)}</small>}
        </button>
      ))}
    </div>
  );
}
