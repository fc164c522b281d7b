/*
 * A capture can always prove that something was recorded. It can prove absence or an exact count only if it saw
 * everything relevant. These functions return the reason why it may not have.
 */
import { EVENT } from '../../telemetry/events.js';
import { METRICS } from '../../telemetry/metrics/catalogue.js';
import { ATTRIBUTE } from '../../telemetry/names.js';
import {
  runningCause,
  unreadCause,
  whyCostUnknown,
  whyFindingsIncomplete,
  whyUsageUnknown,
} from '../capture/blind-spots.js';
import type { CapturedSpan } from '../capture/span-collector.js';
import type { Telemetry } from '../capture/telemetry.js';
import { differences, type Equals, isAsymmetric } from './compare.js';

/** This error is thrown instead of failing the match, because `.not` would turn a failure into a pass. */
export const cannotTell = (matcher: string, cause: string, details = ''): Error =>
  new Error(`${matcher} cannot tell: ${cause}${details}`);

const FINDING_METRICS = ['spanchain.findings', 'spanchain.cost.wasted'];
const TOKEN_METRICS = ['gen_ai.client.token.usage', 'spanchain.tokens'];
const COST_METRICS = ['spanchain.cost'];
/** The metrics that every model call adds to, and that an unread call is therefore missing from. */
const CALL_METRICS = [
  ...[...TOKEN_METRICS, ...COST_METRICS, METRICS.callDuration.name],
  ...['gen_ai.client.operation.duration', 'spanchain.finishes'],
];

const MODEL_SPAN = /^(chat|generate_content|text_completion|embeddings|rerank)\b/;
const OTHER_SPAN = /execute_tool|invoke_|unread|score|middleware|attempt|node |step |tools/;

const fits = (equals: Equals, expected: unknown, names: readonly string[]) =>
  names.some((name) => differences(equals, { name }, { name: expected }).length === 0);

export function findingsDoubt({ findings, spans }: Telemetry): string | undefined {
  return findings
    ? (runningCause(spans) ?? whyFindingsIncomplete(spans))
    : 'findings are off, since the capture has `explain: false`.';
}

export function metricDoubt(
  equals: Equals,
  telemetry: Telemetry,
  name: unknown,
  { attributes, sum }: { attributes?: object; sum?: unknown },
): string | undefined {
  const isAbout = (names: readonly string[]) => fits(equals, name, names);
  if (isAbout(FINDING_METRICS)) return findingsDoubt(telemetry);
  const spans = telemetry.spans.filter((span) => couldFit(equals, span, attributes));
  const missed = runningCause(telemetry.spans) ?? (isAbout(CALL_METRICS) ? unreadCause(spans) : undefined);
  // It is true that an unpriced call records no cost. Only asserting on a sum would treat it as free.
  if (missed || sum === undefined) return missed;
  if (isAbout(COST_METRICS)) return whyCostUnknown(spans);
  return isAbout(TOKEN_METRICS) ? whyUsageUnknown(spans) : undefined;
}

/** False if the assertion filters by an agent, model, operation or tool that differs from the span's. */
function couldFit(equals: Equals, { attributes }: CapturedSpan, expected: object = {}): boolean {
  if (isAsymmetric(expected)) return true;
  const { agent, provider, requestModel, operation, tool } = ATTRIBUTE;
  const shared = Object.entries(expected).filter(
    ([key]) =>
      key === agent ||
      key === tool ||
      (key in attributes && [provider, requestModel, operation].some((each) => each === key)),
  );
  return differences(equals, attributes, Object.fromEntries(shared)).length === 0;
}

export function spanDoubt({ spans }: Telemetry, name: unknown): string | undefined {
  // Assume that a pattern may match model calls, unless it names another kind of span.
  const pattern = String((name as { sample?: unknown }).sample ?? name);
  const isAboutModels = typeof name === 'string' ? MODEL_SPAN.test(name) : !OTHER_SPAN.test(pattern);
  return runningCause(spans) ?? (isAboutModels ? unreadCause(spans) : undefined);
}

export function eventDoubt(equals: Equals, telemetry: Telemetry, name: unknown): string | undefined {
  return fits(equals, name, [EVENT.finding]) ? findingsDoubt(telemetry) : runningCause(telemetry.spans);
}
