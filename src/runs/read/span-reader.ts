import { ATTRIBUTE } from '../../telemetry/names.js';
import { RECORD_SCOPE, type RunRecord, recordOf } from '../ending/records.js';
import { isOurs, numberIn, type Span } from '../model/span.js';
import type { ContentReader, ReadContent } from '../records/content-reader.js';
import { CONTENT_SCOPE } from '../records/content-writer.js';
import { type SpanStart, START_SCOPE, spanStartOf } from '../records/span-start.js';
import { type Pricer, translate } from './conventions.js';
import { FileProblem } from './documents.js';
import { isObject, objectOf } from './fields.js';
import { jaegerSpans } from './jaeger.js';
import { otlpRecords, otlpSpans } from './otlp.js';

export interface SpanListener {
  /** A span that has ended. It may come more than once, since an exporter that got no answer sends its spans again. */
  onSpan(span: Span): void;
  onRecord(record: RunRecord): void;
  /** Called when a span starts, and when a running span gets content. */
  onRunning?(span: Span): void;
  onContent?(content: ReadContent): void;
}

const at = (line: number | undefined) => (line ? ` at line ${line}` : '');

const TOKENS = [ATTRIBUTE.inputTokens, ATTRIBUTE.outputTokens];

/** Reads OTLP's and Jaeger's JSON, one document at a time, and gives each span the content that was saved for it. */
export class SpanReader {
  /** The spans that have started and not ended, by their trace's id and their own. */
  readonly unfinished = new Map<string, SpanStart>();
  readonly #listener: SpanListener;
  readonly #price: Pricer;
  readonly #contents: ContentReader | undefined;

  /** `price` is for the model calls of other instrumentations. Without `contents`, content is skipped. */
  constructor(listener: SpanListener, price: Pricer, contents?: ContentReader) {
    this.#listener = listener;
    this.#price = price;
    this.#contents = contents;
  }

  /** Throws a `FileProblem` if the document is damaged, or in another format. `line` is its place in a file. */
  read(document: unknown, line?: number): void {
    const whole = <T>(record: T | undefined): T => {
      if (record === undefined) throw new FileProblem(`is damaged: the record${at(line)} cannot be read`);
      return record;
    };
    for (const part of partsOf(document)) {
      for (const span of spansIn(part, line)) this.#end(span, line);
      for (const { scope, fields } of otlpRecords(objectOf(part))) {
        if (scope === RECORD_SCOPE) this.#listener.onRecord(whole(recordOf(fields)));
        if (scope === START_SCOPE) this.#start(whole(spanStartOf(fields)));
        if (scope === CONTENT_SCOPE && this.#contents) this.#addContent(whole(this.#contents.read(fields)));
      }
    }
  }

  #start(start: SpanStart): void {
    this.unfinished.set(start.span.traceId + start.span.spanId, start);
    this.#listener.onRunning?.(start.span);
  }

  #addContent(read: ReadContent): void {
    this.#listener.onContent?.(read);
    const span = this.unfinished.get(read.traceId + read.spanId)?.span;
    if (!span) return;
    if (Object.keys(read.content).length > 0) span.content = { ...span.content, ...read.content };
    span.statusMessage = read.errorMessage ?? span.statusMessage;
    this.#listener.onRunning?.(span);
  }

  #end(span: Span, line: number | undefined): void {
    if (!span.traceId || !span.spanId || !Number.isFinite(span.start + span.end)) {
      throw new FileProblem(`is damaged: a span${at(line)} lacks its ids or its times`);
    }
    const { attributes } = span;
    // With one of the two counts unreadable, the other would be mistaken for the call's whole usage.
    const bad = isOurs(span) && TOKENS.find((key) => key in attributes && numberIn(attributes, key) === undefined);
    if (bad) throw new FileProblem(`is damaged: ${bad}${at(line)} is not a number`);

    const started = this.unfinished.get(span.traceId + span.spanId)?.span;
    this.unfinished.delete(span.traceId + span.spanId);
    if (started?.content) span.content = started.content;
    span.statusMessage ??= started?.statusMessage;
    span.end = Math.max(span.end, span.start);
    // The GenAI conventions v0.1.0 have another name for cache writes.
    const written = attributes[ATTRIBUTE.cacheWriteTokens];
    if (written !== undefined) attributes[ATTRIBUTE.cacheCreationTokens] ??= written;
    if (!isOurs(span)) translate(span, this.#price);
    this.#listener.onSpan(span);
  }
}

/** A span whose process was killed. It ran at least until `lastSeen`. */
export function interrupted(span: Span, lastSeen: number): Span {
  const attributes = { ...span.attributes, [ATTRIBUTE.outcome]: 'cancelled' };
  return { ...span, running: false, end: Math.max(span.start, lastSeen), attributes };
}

/** The export requests or Jaeger traces of a document, which may be a list of them. */
function partsOf(document: unknown): unknown[] {
  const list = Array.isArray(document) ? document : objectOf(document).data;
  return Array.isArray(list) ? list.flatMap(partsOf) : [document];
}

function spansIn(document: unknown, line: number | undefined): Span[] {
  const fields = objectOf(document);
  if ('resourceSpans' in fields) return otlpSpans(fields);
  if ('traceID' in fields && 'spans' in fields) return jaegerSpans(fields);
  // The Collector may write its other signals to the same file, and writes an empty export as {}.
  if (isObject(document) && Object.keys(document).every((key) => /^resource(Metrics|Logs)$/.test(key))) return [];
  throw new FileProblem(`${line ? `is not a saved run: line ${line} ` : ''}is neither OTLP JSON nor Jaeger's JSON`);
}
