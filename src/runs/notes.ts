import { EVENT, EVENT_ATTRIBUTE } from '../telemetry/events.js';
import { ATTRIBUTE } from '../telemetry/names.js';
import { dollars, duration } from './format.js';
import { findingOf } from './model/findings.js';
import { isChainSpan, isInferred, isOnlyRequested, numberIn, type Span, type SpanEvent } from './model/span.js';

export type Tone = 'plain' | 'dim' | 'green' | 'yellow' | 'red';

/** An event or an ending, in words. */
export interface Note {
  tone: Tone;
  text: string;
  start: number;
  /** In seconds, for a wait. */
  length?: number;
}

const TONES = new Map<string, Tone>([
  [EVENT.cacheHit, 'green'],
  [EVENT.cacheCoalesced, 'green'],
  [EVENT.replayHit, 'green'],
  [EVENT.circuitClosed, 'green'],
  [EVENT.cacheMiss, 'dim'],
  [EVENT.cacheBypass, 'dim'],
  [EVENT.replayRecorded, 'dim'],
]);

const shown = (value: unknown): string => (typeof value === 'object' ? JSON.stringify(value) : String(value));

export function eventNote(event: SpanEvent): Note {
  const { name, time, attributes } = event;
  const warning = (text: string, length?: number): Note => ({ tone: 'yellow', text, length, start: time });
  const said = (key: string, otherwise: string) => shown(attributes[key] ?? otherwise);
  const delay = numberIn(attributes, EVENT_ATTRIBUTE.retryDelay);
  const wait = numberIn(attributes, EVENT_ATTRIBUTE.rateLimitWait);

  if (name === EVENT.retry && delay !== undefined) {
    return warning(`retry in ${duration(delay)} after ${said(EVENT_ATTRIBUTE.errorType, 'an error')}`, delay);
  }
  if (name === EVENT.rateLimitWait && wait !== undefined) {
    // The limiter reports a wait when it is over.
    return { ...warning(`rate limit: waited ${duration(wait)}`, wait), start: time - wait };
  }
  if (name === EVENT.fallback) {
    const route = `${said(EVENT_ATTRIBUTE.fallbackFrom, '?')} → ${said(EVENT_ATTRIBUTE.fallbackTo, '?')}`;
    return warning(`fallback ${route} after ${said(EVENT_ATTRIBUTE.fallbackReason, 'an error')}`);
  }
  if (name === EVENT.fallbackSkipped) {
    return warning(
      `no fallback to ${said(EVENT_ATTRIBUTE.fallbackTo, '?')}: ${said(EVENT_ATTRIBUTE.fallbackReason, '?')}`,
    );
  }
  if (name === EVENT.finding) {
    const { kind, where, wastedUsd } = findingOf(event);
    const waste = wastedUsd === undefined ? '' : `, ${dollars(wastedUsd)} wasted`;
    return warning(`${kind.replaceAll('_', ' ')}: ${where}${waste}`);
  }
  const ours = name.startsWith('spanchain.');
  const title = ours ? name.slice('spanchain.'.length).replace(/[._]/g, ' ') : name;
  const details = Object.entries(attributes).map(
    ([key, value]) => `${key.replace(/^spanchain\.\w+\./, '')}=${shown(value)}`,
  );
  return { tone: TONES.get(name) ?? (ours ? 'yellow' : 'plain'), text: [title, ...details].join(' '), start: time };
}

/** A failed span's exception event is not listed, because its ending already shows the error. */
export const isShownByEnding = (span: Span, { name }: SpanEvent): boolean => name === 'exception' && span.failed;

/** The word that follows the name of a span that spanchain did not see run. */
export function inferenceMark(span: Span): 'requested' | 'inferred' | undefined {
  if (isOnlyRequested(span)) return 'requested';
  return isInferred(span) ? 'inferred' : undefined;
}

export function endingNote(span: Span): Note | undefined {
  const { attributes, end: start } = span;
  if (attributes[ATTRIBUTE.outcome] === 'cancelled' && !isChainSpan(span) && !isOnlyRequested(span)) {
    return { tone: 'yellow', text: 'cancelled', start };
  }
  if (!span.failed) return undefined;
  const message =
    span.statusMessage ?? span.events.find(({ name }) => name === 'exception')?.attributes['exception.message'];
  const text = [attributes[ATTRIBUTE.errorType], message].filter(Boolean).map(shown).join(': ');
  return { tone: 'red', text: `✗ ${text || 'error'}`, start };
}

/**
 * When a stream's first chunk arrived. The attribute counts from the last request, which was sent after the last wait.
 */
export function firstChunkOf(span: Span): number | undefined {
  const seconds = numberIn(span.attributes, ATTRIBUTE.timeToFirstChunk);
  if (seconds === undefined) return undefined;
  const afterWait = (time: number, { start, length }: Note) => (length ? Math.max(time, start + length) : time);
  return span.events.map(eventNote).reduce(afterWait, span.start) + seconds;
}
