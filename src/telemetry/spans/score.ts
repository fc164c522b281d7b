import { type Attributes, ROOT_CONTEXT, trace } from '@opentelemetry/api';
import { currentScope, parentContext, type Scope } from '../../call/scope.js';
import { guard } from '../../core/diagnostics.js';
import { parseTraceparent } from '../../core/traceparent.js';
import { invalid, knownOptions, nonBlank, nonNegative, optional } from '../../core/util/check.js';
import { contentCaptureOf } from '../content/capture.js';
import { METRICS } from '../metrics/catalogue.js';
import { defaultRecorder, targetsOf } from '../metrics/observer.js';
import { destinationOf } from '../metrics/recorder.js';
import { ATTRIBUTE, SCORE_SPAN } from '../names.js';
import { recordersOf, withAppWide } from '../options.js';
import { set } from './attributes.js';
import { tracerOf } from './span-observer.js';

export interface Score {
  /** The span being scored, from `callOf(ctx).traceparent`. Default: the active span. */
  traceparent?: string;
  /** What is scored, such as `thumbs` or `groundedness`. It is a metric attribute, so keep ids out of it. */
  name: string;
  /** 0 or more. A score with only a label has a span and no metric. */
  value?: number;
  label?: string;
  /** This counts as content, so it is recorded only with `captureContent`. */
  explanation?: string;
  /** The agent name on the metric. Default: the running agent. */
  agentName?: string;
}

const currentSettings = withAppWide({}, (options) => ({
  content: contentCaptureOf(options),
  recorders: recordersOf(options) ?? [defaultRecorder],
}));

/**
 * Records how good an answer was. You can call it at any later time, and from any process.
 *
 * @example
 * recordScore({ traceparent, name: 'thumbs', value: 0, label: 'down' });
 */
export function recordScore(score: Score): void {
  knownOptions('recordScore', score, ['traceparent', 'name', 'value', 'label', 'explanation', 'agentName']);
  nonBlank('recordScore: name', score.name);
  optional(nonNegative, 'recordScore: value', score.value);
  for (const field of ['label', 'explanation', 'agentName'] as const) {
    if (typeof (score[field] ?? '') !== 'string') throw invalid(`recordScore: ${field}`, 'a string', score[field]);
  }
  if (score.value === undefined && !score.label) throw new TypeError('recordScore needs a value or a label');
  const scope = currentScope();
  const parent = score.traceparent === undefined ? parentContext(scope) : contextOf(score.traceparent);
  const { name, value, agentName = scope.agent?.name ?? '' } = score;
  const dimensions: Attributes = { [ATTRIBUTE.scoreName]: name };
  set(dimensions, ATTRIBUTE.agent, agentName);

  guard('recording a score', () => {
    const attributes = { ...scope.attributes, ...dimensions, ...detailsOf(score, agentName, scope) };
    tracerOf(scope)?.startSpan(`${SCORE_SPAN} ${name}`, { attributes }, parent).end();
  });
  if (value === undefined) return;
  const targets = targetsOf(currentSettings(scope).recorders, scope);
  for (const recorder of new Map(targets.map((each) => [destinationOf(each), each])).values()) {
    guard('a metrics recorder', () => recorder.record(METRICS.score, value, dimensions));
  }
}

function contextOf(traceparent: string) {
  const judged = typeof traceparent === 'string' && parseTraceparent(traceparent);
  if (!judged) throw invalid('recordScore: traceparent', 'like 00-<32 hex digits>-<16 hex digits>-01', traceparent);
  return trace.setSpanContext(ROOT_CONTEXT, judged);
}

function detailsOf({ value, label, explanation }: Score, agentName: string, scope: Scope): Attributes {
  const { content } = currentSettings(scope);
  const ended = () => ({
    outcome: 'ok' as const,
    operation: SCORE_SPAN,
    agentName,
    attributes: { ...scope.attributes },
  });
  const attributes: Attributes = {};
  set(attributes, ATTRIBUTE.scoreValue, value);
  set(attributes, ATTRIBUTE.scoreLabel, label);
  if (explanation && content?.isExported && content.allows(ended)) {
    set(
      attributes,
      ATTRIBUTE.scoreExplanation,
      guard('redact', () => content.ofText(explanation)),
    );
  }
  return attributes;
}
