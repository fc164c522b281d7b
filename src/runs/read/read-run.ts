import { CompletenessCheck } from '../ending/completeness.js';
import { RunLog } from '../ending/run-log.js';
import { whole } from '../format.js';
import { type Run, runOf } from '../model/run.js';
import { charactersIn, type Span } from '../model/span.js';
import { isUnread } from '../model/unread.js';
import { usedAttributes } from '../model/used-attributes.js';
import { ContentReader } from '../records/content-reader.js';
import type { Pricer } from './conventions.js';
import { FileProblem, readDocuments } from './documents.js';
import { interrupted, type SpanListener, SpanReader } from './span-reader.js';

export interface ReadOptions {
  /** For the model calls of other instrumentations. */
  price: Pricer;
  /**
   * Keeps every attribute and the content, which the page needs. Default: only the attributes that are totalled or
   * printed.
   */
  whole?: boolean;
  /** Keeps these attributes too. */
  keep?: readonly string[];
  /** Keeps only the traces whose ids start with this. */
  trace?: string;
}

/** These keep a run within Node's default heap, and a page within what a browser opens. */
const MAX_SPANS = 1_000_000;
const MAX_WHOLE_SPANS = 100_000;
const MAX_WHOLE_CHARACTERS = 3e8;

/** Reads OTLP JSON or Jaeger's JSON. Throws a `FileProblem` if the file is neither. */
export async function readRun(path: string, options: ReadOptions): Promise<Run> {
  const traces = new Map<string, Map<string, Span>>();
  const maxSpans = options.whole ? MAX_WHOLE_SPANS : MAX_SPANS;
  const log = new RunLog();
  const check = new CompletenessCheck();
  let count = 0;
  let characters = 0;

  const isWanted = ({ traceId }: Pick<Span, 'traceId'>) => traceId.startsWith(options.trace ?? '');
  const isKnown = ({ traceId, spanId }: Span) => traces.get(traceId)?.has(spanId);
  const addCharacters = (more: number) => {
    characters += more;
    if (characters > MAX_WHOLE_CHARACTERS) throw tooMuch('300 MB of attributes and content', options);
  };
  const keep = (span: Span) => {
    if (!isWanted(span)) return;
    traces.set(span.traceId, (traces.get(span.traceId) ?? new Map()).set(span.spanId, span));
    if (options.whole) addCharacters(charactersIn(span.attributes));
    else if (!isUnread(span)) span.attributes = usedAttributes(span.attributes, options.keep);
    if (++count > maxSpans) throw tooMuch(`${whole(maxSpans)} spans`, options);
  };
  const listener: SpanListener = {
    onSpan(span) {
      if (isKnown(span)) return;
      check.add(span);
      keep(span);
    },
    onRecord: (record) => log.add(record),
    onContent: (content) => addCharacters(isWanted(content) ? content.characters : 0),
  };

  const reader = new SpanReader(listener, options.price, options.whole ? new ContentReader() : undefined);
  const cutLine = await readDocuments(path, (document, line) => reader.read(document, line));
  const completeness = check.result(log, cutLine);
  // In a finished run, a start record without an end means that someone removed the span from the file.
  const open = completeness.finished ? [] : Array.from(reader.unfinished.values(), ({ span }) => span);
  for (const span of open.filter((each) => !isKnown(each))) keep(span);
  for (const traceId of new Set(open.map((span) => span.traceId))) endInterrupted(traces.get(traceId) ?? new Map());
  if (count === 0) {
    const [gap] = completeness.gaps;
    throw new FileProblem(
      options.trace ? `has no trace ${options.trace}` : `has no spans${gap ? `. The run ${gap}` : ''}`,
    );
  }
  return runOf(
    Array.from(traces.values(), (spans) => [...spans.values()]),
    completeness,
  );
}

const tooMuch = (limit: string, { whole }: ReadOptions) =>
  new FileProblem(
    `is above the limit of ${limit}${whole ? ' for a page or a transcript. Pick a trace with --trace' : ''}`,
  );

/** Ends the spans that a killed process left open, at the last time that their trace is known to have been running. */
function endInterrupted(spans: Map<string, Span>): void {
  const lastSeen = [...spans.values()].reduce((last, { end }) => Math.max(last, end), 0);
  for (const [id, span] of spans) if (span.running) spans.set(id, interrupted(span, lastSeen));
}
