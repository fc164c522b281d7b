import { counted } from '../format.js';
import { isFinding } from '../model/findings.js';
import { contextOf, isOurs, isTurn, roleOf, type Span, usageOf } from '../model/span.js';
import { WRITER_VARIABLE } from './records.js';
import type { RunLog } from './run-log.js';

/** Whether a file contains its complete run. */
export interface Completeness {
  /** Undefined if the file does not say how the run ended. */
  finished: boolean | undefined;
  /** What is missing. Each item completes the sentence "the run …". */
  gaps: string[];
  findingsWereOff: boolean;
  /** Whether a span had more events than the SDK keeps. Findings are events. */
  lostEvents: boolean;
  /** The number of the first line that was cut short and left out. */
  cutLine: number | undefined;
}

/** Whether this span's call could have had a finding. */
export const isExplainable = (span: Span): boolean =>
  roleOf(span) === 'model' && isTurn(span) && usageOf(span).input !== undefined;

/** Whether the span shows that findings were on. A call that depends on state kept by the provider may show nothing. */
export const isExplained = (span: Span): boolean => contextOf(span) !== undefined || span.events.some(isFinding);

/** Checks each span, as it is read, for signs that the file is incomplete. */
export class CompletenessCheck {
  #ownSpans = 0;
  #explainable = false;
  #explained = false;
  #lostAttributes = false;
  #lostEvents = false;

  add(span: Span): void {
    if (isOurs(span)) this.#ownSpans++;
    this.#explainable ||= isExplainable(span);
    this.#explained ||= isExplained(span);
    if (!roleOf(span)) return;
    this.#lostAttributes ||= span.lostAttributes === true;
    this.#lostEvents ||= span.lostEvents === true;
  }

  result(log: RunLog, cutLine: number | undefined): Completeness {
    const { switchedOff } = log;
    const interruption = log.interruption(process.env[WRITER_VARIABLE]);
    const missing = log.spansWritten - this.#ownSpans;
    const gaps = [
      interruption && `did not finish: ${interruption}`,
      cutLine && 'has a line that is cut short',
      missing > 0 && !cutLine && `lacks ${counted(missing, 'span')} that it had written to the file`,
      switchedOff.has('sampled_spans') && 'lacks spans that a sampler dropped',
      switchedOff.has('tracing') && 'has a process whose tracing was off',
      switchedOff.has('replayed_process') &&
        'lacks the model calls of a recorded process, which a replayed tool may have started',
      this.#lostAttributes && 'lacks attributes that were over OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT',
    ].filter((gap) => typeof gap === 'string');
    return {
      finished: log.isEmpty ? undefined : !interruption,
      gaps,
      findingsWereOff: log.isEmpty ? this.#explainable && !this.#explained : switchedOff.has('findings'),
      lostEvents: this.#lostEvents,
      cutLine,
    };
  }
}
