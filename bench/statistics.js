/** The value that this share of the values is below, interpolated between its neighbours. */
export function quantile(values, share) {
  const sorted = values.toSorted((a, b) => a - b);
  const place = (sorted.length - 1) * share;
  const below = sorted[Math.floor(place)];
  return below + (sorted[Math.ceil(place)] - below) * (place % 1);
}

export const median = (values) => quantile(values, 0.5);
export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** Each turn starts with another subject, so that a busy moment on the machine hits all of them alike. */
export const rotated = (items, turn) => items.map((_, index) => items[(index + turn) % items.length]);
