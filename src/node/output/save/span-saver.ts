import type { Span as ApiSpan } from '@opentelemetry/api';
import { JsonTraceSerializer } from '@opentelemetry/otlp-transformer';
import type { ReadableSpan, Span } from '@opentelemetry/sdk-trace';
import { INSTRUMENTATION_SCOPE, registered } from '../../../core/otel.js';
import { type Ending, newWriterId } from '../../../runs/ending/records.js';
import { startLine } from '../../../runs/records/span-start.js';
import type { LocalContent, LocalOutput } from '../../../telemetry/content/local.js';
import { CONTENT_ATTRIBUTES, type ContentField } from '../../../telemetry/names.js';
import type { SpanWatcher } from '../../otel-internals/sdk-internals.js';
import { filtered } from '../../other-libraries/content-filter.js';
import { ExactTimes } from '../../sdk/exact-times.js';
import { OpenSpans } from '../../sdk/open-spans.js';
import { plainSpan } from '../plain-span.js';
import { Anonymizer } from './anonymous.js';
import { type Destination, RunFile } from './run-file.js';
import { RunReporter } from './run-reporter.js';

/**
 * Appends each span to the saved run and to the viewer's file as it starts and ends. Nothing is buffered, so nothing is
 * lost however the process ends.
 */
export class SpanSaver implements SpanWatcher, LocalOutput {
  readonly hasViewer: boolean;
  readonly #id = newWriterId();
  readonly #files: RunFile[];
  readonly #times = new ExactTimes();
  readonly #anonymizer = new Anonymizer();
  /** Includes the spans of the app's own provider, which spanchain otherwise leaves open. */
  readonly #openSpans = new OpenSpans();
  readonly #reporter: RunReporter;
  /** For each span whose start is saved, the content that each file has of it. */
  readonly #written = new WeakMap<object, Map<ContentField, string>[]>();

  constructor(destinations: readonly Destination[]) {
    this.#files = destinations.map((destination) => new RunFile(destination, this.#id));
    this.hasViewer = destinations.some(({ isViewer }) => isViewer);
    this.#reporter = new RunReporter(this.#id, (line) => this.#append(() => line));
  }

  onStart(span: Span): void {
    this.#times.onStart(span);
    this.#openSpans.onStart(span);
    this.#reporter.onStart(span);
    if (span.instrumentationScope.name !== INSTRUMENTATION_SCOPE) return;
    this.#written.set(
      span,
      this.#files.map(() => new Map()),
    );
    this.#append(() => {
      const service = span.resource.attributes['service.name']?.toString();
      return startLine({ writer: this.#id, span: { ...plainSpan(this.#saved(span)), service } });
    });
  }

  addContent(span: ApiSpan, { isExported, ...content }: LocalContent): void {
    for (const [index, written] of this.#written.get(span)?.entries() ?? []) {
      const file = this.#files[index];
      if (!file || !(isExported || file.isViewer)) continue;
      file.append(() => file.content.lineOf({ ...span.spanContext(), ...content }, written));
    }
  }

  onEnd(span: ReadableSpan): void {
    this.#openSpans.onEnd(span);
    this.#append(() => {
      const saved = this.#saved(span);
      // The files have this content in full.
      for (const field of this.#written.get(span)?.[0]?.keys() ?? [])
        delete saved.attributes[CONTENT_ATTRIBUTES[field]];
      const json = JsonTraceSerializer.serializeRequest([saved]);
      return json ? `${new TextDecoder().decode(json)}\n` : '';
    });
    this.#reporter.onEnd(span);
  }

  onDropped(): void {
    this.#reporter.switchedOff('sampled_spans');
  }

  /** Saves the open spans as cancelled, and then how the process ended. `cancelOthers` runs after they are counted. */
  end(ending: Ending, cancelOthers?: () => void): void {
    if (!registered().trace) this.#reporter.switchedOff('tracing');
    this.#reporter.end(ending, () => {
      cancelOthers?.();
      this.#openSpans.cancelAll();
    });
  }

  #saved(span: ReadableSpan): ReadableSpan {
    return this.#anonymizer.of(this.#times.correct(span, filtered(span)));
  }

  #append(makeLine: () => string): void {
    let line: string | undefined;
    for (const file of this.#files) file.append(() => (line ??= makeLine()));
  }
}
