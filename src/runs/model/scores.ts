import { ATTRIBUTE, SCORE_SPAN } from '../../telemetry/names.js';
import { numberIn, type Span, textIn } from './span.js';

export const SCORE_ATTRIBUTES = { name: ATTRIBUTE.scoreName, value: ATTRIBUTE.scoreValue, label: ATTRIBUTE.scoreLabel };

const isScore = ({ name, attributes }: Span) =>
  name.startsWith(`${SCORE_SPAN} `) && SCORE_ATTRIBUTES.name in attributes;

/** What a score's span says, as in `0 down`. */
export function scoreOf(span: Span): string | undefined {
  if (!isScore(span)) return undefined;
  const value = numberIn(span.attributes, SCORE_ATTRIBUTES.value);
  const parts = [value && Number(value.toPrecision(4)), textIn(span.attributes, SCORE_ATTRIBUTES.label)];
  return parts.filter((part) => part !== undefined).join(' ') || undefined;
}

/**
 * When a trace ends. Scores are ignored: one that arrives days later would squeeze the rest of the waterfall into one
 * column.
 */
export function endOf(spans: readonly Span[]): number {
  const work = spans.filter((span) => !isScore(span));
  return (work.length > 0 ? work : spans).reduce((last, { end }) => Math.max(last, end), 0);
}
