const DATE_AND_TIME = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' });

/** A damaged file may have a time that no date can hold. */
export const dateAndTime = (seconds: number): string =>
  Math.abs(seconds) < 8e12 ? DATE_AND_TIME.format(seconds * 1000) : 'no date';

/** A share of the parent's length, for a style. */
export const length = (share: number): string => `${Math.min(Math.max(share || 0, 0), 1) * 100}%`;

/** Joins the values that are not empty. */
export const dotted = (...parts: (string | false | undefined)[]): string => parts.filter(Boolean).join(' · ');

export const classes = (...names: (string | false | undefined)[]): string => names.filter(Boolean).join(' ');
