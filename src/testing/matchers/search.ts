import type { Attributes } from '@opentelemetry/api';
import { cannotTell } from './cannot-tell.js';
import { checkExpected } from './check-expected.js';
import {
  differences,
  type Equals,
  type ExpectedAttributes,
  given,
  isAsymmetric,
  likeness,
  section,
  shown,
  type Verdict,
} from './compare.js';

/** A measurement, a span or an event. */
export interface Candidate {
  readonly name: string;
  readonly attributes: Attributes;
}

export interface Search<Item extends Candidate> {
  matcher: string;
  /** `metric`, `span` or `span event`. */
  noun: string;
  candidates: readonly Item[];
  name: unknown;
  /** The test's options. Keys that `totalsOf` does not return are matched against each candidate's fields. */
  options: { attributes?: ExpectedAttributes };
  /** Totals over all matches that a test can assert on, in addition to `count`. */
  totalsOf?(found: Item[]): Record<string, unknown>;
  /** The reason why the capture may have missed candidates, if any. */
  doubt(): string | undefined;
  /** Everything that was recorded, for the failure message. */
  recorded(): string[];
}

/** Finds the matching candidates. At least one must match, unless `count` says how many. */
export function search<Item extends Candidate>(equals: Equals, plan: Search<Item>): Verdict {
  const { matcher, noun, candidates, name, options } = plan;
  checkExpected(`${matcher}: `, { ...options, name });
  const { attributes, ...rest } = options;
  const totalsOf = (found: Item[]) => ({ count: found.length, ...plan.totalsOf?.(found) });
  const asked = Object.entries(given(rest));
  const ofAll = Object.fromEntries(asked.filter(([key]) => key in totalsOf([])));
  const ofEach = { name, ...Object.fromEntries(asked.filter(([key]) => !(key in ofAll))) };

  const judged = candidates.map((item) => ({ item, faults: faultsOf(equals, item, ofEach, attributes) }));
  const found = judged.filter(({ faults }) => faults.length === 0).map(({ item }) => item);
  const wrongTotals = differences(equals, totalsOf(found), ofAll);
  const pass = wrongTotals.length === 0 && (found.length > 0 || 'count' in ofAll);

  const isCertain = found.length > 0 && Object.keys(ofAll).length === 0;
  const doubt = isCertain ? undefined : plan.doubt();
  if (doubt) throw cannotTell(matcher, doubt, section('Recorded', plan.recorded()));

  const message = () => {
    const details = Object.keys(given(options)).length > 0 ? ` with ${shown(given(options))}` : '';
    const wanted = `${noun} ${shown(name)}${details}`;
    const recorded = section('Recorded', plan.recorded());
    if (pass) return `Expected no ${wanted}, but found ${found.length}.${recorded}`;
    if (found.length > 0) return `Expected a ${wanted}, but ${wrongTotals.join('; ')}.${recorded}`;

    // A wrong name counts for more than anything else that is wrong.
    const distance = ({ item, faults }: (typeof judged)[number]) =>
      faults.length + (faultsOf(equals, item, { name }).length > 0 ? 100 * (2 - likeness(item.name, String(name))) : 0);
    const [nearest] = judged.toSorted((a, b) => distance(a) - distance(b));
    const miss = nearest ? section(`Nearest miss, ${shown(nearest.item.name)}`, nearest.faults) : '';
    return `Expected a ${wanted}, but found none.${miss}${recorded}`;
  };
  return { pass, message };
}

export function faultsOf(equals: Equals, item: Candidate, fields: object, attributes: object = {}): string[] {
  if (isAsymmetric(attributes)) return differences(equals, { ...item }, { ...fields, attributes });
  return [...differences(equals, { ...item }, fields), ...differences(equals, item.attributes, attributes)];
}
