import type { Overview } from '../../../runs/page/data.js';

export const Totals = ({ tiles }: Pick<Overview, 'tiles'>) => (
  <section id="tiles" aria-label="Totals">
    {tiles.map(({ label, value, note, tone }) => (
      <div key={label} class="tile">
        <h2>{label}</h2>
        <strong class={tone}>{value}</strong> <small>{note}</small>
      </div>
    ))}
  </section>
);
