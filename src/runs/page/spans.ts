import { EVENT } from '../../telemetry/events.js';
import { ATTRIBUTE } from '../../telemetry/names.js';
import { findingOf, groupKey, isFinding } from '../model/findings.js';
import { scoreOf } from '../model/scores.js';
import { agentOf, isChainSpan, numberIn, roleOf, type Span, type SpanEvent, textIn } from '../model/span.js';
import { endingNote, eventNote, firstChunkOf, inferenceMark, type Note } from '../notes.js';
import { isContentEvent } from '../transcript/attribute-content.js';
import type { PageNote, PageSpan } from './data.js';
import type { Texts } from './texts.js';

const BADGES = new Map<string, string>([
  [EVENT.retry, 'retry'],
  [EVENT.fallback, 'fallback'],
  [EVENT.timeout, 'timeout'],
  [EVENT.rateLimitWait, 'rate limit'],
  [EVENT.cacheHit, 'cache hit'],
  [EVENT.cacheCoalesced, 'coalesced'],
  [EVENT.replayHit, 'replayed'],
]);

export const toMicrosecond = (seconds: number): number => Math.round(seconds * 1e6) / 1e6;

/** The fields of a span's row that depend on other spans. */
export interface SpanPlacement extends Pick<PageSpan, 'depth' | 'tokens' | 'cost' | 'context' | 'isTurn'> {
  /** The keys of the findings that no earlier span of the trace has. */
  newFindings: string[];
}

export const findingKeyOf = (span: Span, event: SpanEvent): string => groupKey(findingOf(event, agentOf(span)));

export function pageSpanOf(span: Span, { newFindings, ...place }: SpanPlacement, texts: Texts): PageSpan {
  const since = (time: number) => toMicrosecond(time - span.start);
  const content = texts.content(span);
  const noteOf = (event: SpanEvent): PageNote => {
    const note = eventNote(event);
    const look = isFinding(event) ? findingLook(span, event, newFindings) : { badge: BADGES.get(event.name) };
    return { ...note, ...look, start: since(note.start), attributes: texts.attributes(event.attributes) };
  };
  const notes = span.events.filter((event) => !(content && isContentEvent(event))).map(noteOf);
  const failedAttempt = failureOfAttempt(span);
  const ending = span.running ? undefined : (endingNote(span) ?? failedAttempt);
  const cancelled = ending !== undefined && ending.tone !== 'red';
  if (ending) {
    const badge = cancelled ? 'cancelled' : (failedAttempt?.badge ?? 'error');
    notes.push({ ...ending, badge, start: since(span.end), attributes: [] });
  }
  const firstChunk = firstChunkOf(span);
  const attributes = texts.attributes(span.attributes, content !== undefined);
  if (!('service.name' in span.attributes))
    attributes.push(...texts.attributes({ 'service.name': span.service || undefined }));
  return {
    id: span.spanId,
    name: span.name,
    kind: roleOf(span) ?? (isChainSpan(span) ? 'chain' : 'other'),
    start: span.start,
    seconds: since(span.end),
    firstChunk: firstChunk && since(firstChunk),
    running: span.running || undefined,
    failed: span.failed || undefined,
    failedAttempt: failedAttempt && true,
    cancelled: cancelled || undefined,
    score: scoreOf(span),
    mark: inferenceMark(span),
    ...place,
    notes,
    attributes,
    content,
  };
}

function findingLook(span: Span, event: SpanEvent, newFindings: string[]): Partial<PageNote> {
  const [{ kind }, finding] = [findingOf(event), findingKeyOf(span, event)];
  const badge = newFindings.includes(finding) ? kind.replace(/^prompt_/, '').replaceAll('_', ' ') : undefined;
  return { tone: 'finding', badge, finding, isCacheMiss: kind === 'prompt_cache_miss' || undefined };
}

/** The span of a middleware or an attempt has no error status, since a retry may yet save the call. */
function failureOfAttempt(span: Span): (Note & { badge: string }) | undefined {
  const type = textIn(span.attributes, ATTRIBUTE.errorType);
  const status = numberIn(span.attributes, ATTRIBUTE.statusCode) ?? 0;
  if (!isChainSpan(span) || span.failed || (type === undefined && status < 400)) return undefined;
  const badge = status >= 400 ? String(status) : 'failed';
  return { tone: 'red', badge, text: `✗ ${type ?? status}`, start: span.end };
}
