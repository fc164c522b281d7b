export function duration(seconds: number): string {
  if (seconds < 0.00995) return `${(seconds * 1000).toFixed(1)} ms`;
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 99.95) return `${seconds.toFixed(seconds < 9.995 ? 2 : 1)} s`;
  return seconds < 6000 ? `${(seconds / 60).toFixed(1)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

const WHOLE = new Intl.NumberFormat('en-US');
const COMPACT = new Intl.NumberFormat('en-US', { notation: 'compact' });
const CENTS = new Intl.NumberFormat('en-US', { style: 'currency', currency: 'USD' });
const BELOW_A_DOLLAR = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 2, minimumSignificantDigits: 2 });

export const whole = (value: number): string => WHOLE.format(value);

/** Exact below ten thousand, and five characters at most. */
export const short = (value: number): string => (value < 10_000 ? whole(value) : COMPACT.format(value));

/** A single call often costs far less than a cent. */
export const dollars = (usd: number): string =>
  usd >= 0.1 || usd === 0 ? CENTS.format(usd) : `$${BELOW_A_DOLLAR.format(usd)}`;

export const counted = (count: number, one: string, many = `${one}s`): string =>
  `${whole(count)} ${count === 1 ? one : many}`;

/** A rounded percentage, but never 0% for a small share or 100% for nearly all. */
export function percent(share: number): string {
  if (share > 0 && share < 0.005) return '<1%';
  return share >= 0.995 && share < 1 ? '>99%' : `${Math.round(share * 100)}%`;
}
