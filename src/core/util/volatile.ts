/* Dates, times and UUIDs in a text. They are what most often differs between two runs of the same program. */

const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'];
const MONTH = '(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\\.?';
const WEEKDAY = '(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?';
const DAY = String.raw`\d{1,2}(?:st|nd|rd|th)?`;
const DATE = String.raw`\d{4}[-/]\d\d[-/]\d\d|\d{1,2}[./]\d{1,2}[./]\d{4}|${MONTH} ${DAY},? \d{4}|${DAY} ${MONTH},? \d{4}`;
const ZONE = String.raw`Z|[+-]\d\d:?\d\d| (?:GMT|UTC)(?:[+-]\d{1,2}(?::?\d\d)?)?(?: \([\w :+-]{1,50}\))?| [A-Z]{1,3}[SD]?T(?![A-Za-z])`;
const TIME = String.raw`\d{1,2}:\d\d(?::\d\d(?:\.\d{1,9})?)?(?:[ \u202f]?[APap][Mm](?![A-Za-z]))?(?:${ZONE})?`;
const EPOCH = String.raw`(?:1[5-9]|2\d)\d{8}(?:\d{3})?`;
/** Only versions 4 and 7, which programs generate at run time. */
const UUID = String.raw`[\da-fA-F]{8}-[\da-fA-F]{4}-[47][\da-fA-F]{3}-[89abAB][\da-fA-F]{3}-[\da-fA-F]{12}`;

const CANDIDATE = new RegExp(
  String.raw`${UUID}|(?<!\d)(?:${WEEKDAY}(?:${DATE})(?:(?:T|,? |,? at )${TIME})?|${TIME}|${EPOCH})(?!\d)`,
  'g',
);
const IS_UUID = new RegExp(`^${UUID}$`);

/** The time in which a run may have read its clock, in milliseconds since the epoch. */
export interface Period {
  from: number;
  to: number;
  /** The local time zone's offset, in minutes east of UTC. */
  offsetMinutes: number;
}

/** A parent process may have read the clock shortly before this one began. */
const MIN_PERIOD_SECONDS = 300;

/** From the start of the process until now. */
export function periodSoFar(): Period {
  const now = new Date();
  const seconds = Math.max(performance.now() / 1000, MIN_PERIOD_SECONDS);
  return { from: now.getTime() - seconds * 1000, to: now.getTime(), offsetMinutes: -now.getTimezoneOffset() };
}

/** Replaces each date, time and UUID, whether or not it is the current time or a fresh one. */
export function replaceTimesAndIds(text: string, replace: (value: string) => string): string {
  return text.replace(CANDIDATE, (value) => replace(value));
}

export const isUuid = (value: string): boolean => IS_UUID.test(value);

const [SECOND, MINUTE, DAY_LENGTH] = [1000, 60_000, 86_400_000];

/** Whether a value found by `replaceTimesAndIds` is a time within the period, in UTC or in the local time zone. */
export function isTimeIn(value: string, { from, to, offsetMinutes }: Period): boolean {
  const overlaps = (start: number, length: number) => start <= to + SECOND && start + length > from;
  if (/^\d+$/.test(value)) return overlaps(Number(value) * (value.length > 10 ? 1 : SECOND), SECOND);
  if (isUuid(value)) return false;
  const [clock = '', hours, minutes, seconds, half, sign, zoneHours, zoneMinutes = 0] =
    /(\d{1,2}):(\d\d)(?::(\d\d)[.\d]*)?(?:\s?([ap])m)?(?:(?: GMT| UTC)?([+-])(\d\d?):?(\d\d)?)?.*$/i.exec(value) ?? [];
  const hour = half ? (Number(hours) % 12) + (/p/i.test(half) ? 12 : 0) : Number(hours);
  const sinceMidnight = clock ? (hour * 60 + Number(minutes)) * MINUTE + Number(seconds ?? 0) * SECOND : 0;
  const length = !clock ? DAY_LENGTH : seconds ? SECOND : MINUTE;
  const stated = sign && Number(`${sign}1`) * (Number(zoneHours) * 60 + Number(zoneMinutes));
  const offsets = typeof stated === 'number' ? [stated] : /(?:Z|GMT|UTC)$/.test(value) ? [0] : [0, offsetMinutes];
  const date = value.slice(0, value.length - clock.length);
  return offsets.some((offset) => {
    const today = Math.floor((to + offset * MINUTE) / DAY_LENGTH) * DAY_LENGTH;
    const days = date ? midnightsOf(date) : [today, today - DAY_LENGTH];
    return days.some((midnight) => overlaps(midnight + sinceMidnight - offset * MINUTE, length));
  });
}

/** The date's midnight in UTC. Returns two if the order of day and month is ambiguous. */
function midnightsOf(date: string): number[] {
  const [first = 0, second = 0, third = 0] = (date.match(/\d+/g) ?? []).map(Number);
  const named = MONTHS.findIndex((month) => date.toLowerCase().includes(month));
  if (named >= 0) return [Date.UTC(second, named, first)];
  if (first > 31) return [Date.UTC(first, second - 1, third)];
  const orders = [[first, second] as const, [second, first] as const];
  return orders.flatMap(([month, day]) => (month <= 12 ? Date.UTC(third, month - 1, day) : []));
}
