import { createParser, type EventSourceMessage } from 'eventsource-parser';
import type { Attempt } from '../../../call/call.js';
import { reportFault } from '../../../core/diagnostics.js';
import { failureOfFinish } from '../../../core/finish.js';
import type { LLMResponse } from '../../../core/model.js';
import { OutputCollector } from '../../../core/output-collector.js';
import { parseJson } from '../../../core/util/text.js';
import type { Failure, Frame, FrameReading, StreamFormat, StreamReader, WireFormat } from '../../../wire/format.js';
import { MAX_FRAME_CHARACTERS } from '../limits.js';
import { restoreDeltas } from '../reply/exact-arguments.js';
import type { ModelRequest } from '../request/request.js';
import { UsageEstimate } from './usage-estimate.js';

const CUT_SHORT: Failure = {
  message: 'The stream ended before the answer was complete',
  code: 'incomplete_stream',
  retryable: true,
};

/** Observes a streamed reply. It never throws, and keeps no output unless it is told to. */
export class StreamFollower {
  /** The number of frames with output so far. */
  outputs = 0;
  /** The frame that was parsed last. */
  last: { frame: Frame; reading: FrameReading } | undefined;
  /** Part of the reply could not be parsed, so we cannot tell whether it is complete. */
  hasUnknownFormat = false;
  readonly #format: WireFormat;
  readonly #stream: StreamFormat;
  readonly #reader: StreamReader;
  readonly #collector: OutputCollector | undefined;
  readonly #estimate: UsageEstimate;
  readonly #attempt: Attempt | undefined;
  readonly #parser = createParser({
    maxBufferSize: MAX_FRAME_CHARACTERS,
    onEvent: (message) => this.#onMessage(message),
    onError: ({ type }) => type === 'max-buffer-size-exceeded' && this.#giveUpOnFrame(),
  });
  /** All text until the first frame: a server may answer with plain JSON. */
  #opening: string | undefined = '';
  #atLineStart = true;
  #whole: ReturnType<WireFormat['decodeResponse']>;

  /** With `collects`, every frame is parsed, so that the final response has its output. Usage and chunks are reported to `attempt`. */
  constructor(request: ModelRequest, collects: boolean | undefined, attempt: Attempt | undefined) {
    const { format } = request.endpoint;
    this.#estimate = new UsageEstimate((attempt?.request as ModelRequest | undefined) ?? request);
    this.#format = format;
    this.#stream = format.stream as StreamFormat;
    this.#reader = this.#stream.createReader();
    this.#collector = collects ? new OutputCollector() : undefined;
    this.#attempt = attempt;
    attempt?.receiveStream(() => this.#report());
  }

  /** The answer is complete, though usage may follow. */
  get isComplete(): boolean {
    return this.#reader.state !== 'open';
  }

  /** No more output, usage or error can follow. */
  get isOver(): boolean {
    return this.#reader.state === 'closed' || this.#reader.failure !== undefined;
  }

  /** Whether the response has turned out to be server-sent events. */
  get hasFrames(): boolean {
    return this.#opening === undefined;
  }

  /** The failure to report if the stream ends here. */
  get failure(): Failure | undefined {
    const reported = (this.#whole ?? this.#reader).failure;
    if (reported) return reported;
    if (this.#whole || this.isComplete) return failureOfFinish(this.summary().finishReason);
    return this.hasUnknownFormat || this.#reader.isResumable ? undefined : CUT_SHORT;
  }

  feed(text: string): void {
    const unmarked = this.#opening === '' ? text.replace(/^\uFEFF/, '') : text;
    if (this.#opening !== undefined && this.#opening.length <= MAX_FRAME_CHARACTERS) this.#opening += unmarked;
    try {
      // Gemini breaks off a stream with an error that is plain JSON, and its SDK reads no further.
      if (this.#atLineStart && this.hasFrames && text.startsWith('{')) this.#read({ data: parseJson(text) }, text);
      if (text) this.#atLineStart = text.endsWith('\n');
      this.#parser.feed(unmarked);
    } catch (fault) {
      reportFault('reading a stream', fault);
      this.#giveUpOnFrame();
    }
  }

  /** The body has ended. Some servers leave out the last blank line. */
  finish(): void {
    this.feed('\n\n');
    if (!this.#opening || !/^\s*[^\s:]/m.test(this.#opening)) return;
    const content = parseJson(this.#opening);
    try {
      // Gemini streams a JSON list unless it is asked for events.
      if (Array.isArray(content)) for (const data of content) this.#read({ data });
      else this.#whole = this.#format.decodeResponse(content);
    } catch (fault) {
      reportFault('reading a stream', fault);
    }
    this.hasUnknownFormat = !this.#whole && !this.isComplete && !this.#reader.failure;
  }

  /** What has been reported so far. */
  summary(): Partial<LLMResponse> {
    return this.#whole?.response ?? this.#reader.summary();
  }

  response(): LLMResponse {
    return (this.#collector ?? new OutputCollector()).response(this.#report());
  }

  /** The summary, plus an estimate if the provider's token counts are missing. */
  #report(): Partial<LLMResponse> {
    const summary = this.summary();
    const isWhole = this.isComplete || this.#reader.isResumable === true;
    const estimatedUsage = this.outputs > 0 && this.#estimate.fill(summary.usage, isWhole);
    return estimatedUsage ? { ...summary, metadata: { ...summary.metadata, estimatedUsage } } : summary;
  }

  #onMessage({ event, data }: EventSourceMessage): void {
    this.#opening = undefined;
    if (this.#reader.state === 'closed') return;
    if (this.outputs > 0 && !this.#collector && this.#stream.isPlainOutput(data)) {
      this.#estimate.addFrame(data);
      this.#countOutput();
    } else this.#read({ event, data: data === '[DONE]' ? data : parseJson(data) }, data);
  }

  #read(frame: Frame, text = ''): void {
    const reading = this.#reader.read(frame);
    if (this.#collector) restoreDeltas(reading.events, text);
    this.last = { frame, reading };
    this.#estimate.addEvents(reading.events);
    if (reading.events.length > 0) this.#countOutput();
    if (!this.#collector) return;
    for (const event of reading.events) this.#collector.add(event);
    for (const piece of this.#stream.otherOutputOf?.(frame) ?? []) this.#collector.addOther(piece);
  }

  #countOutput(): void {
    this.outputs++;
    this.#attempt?.receiveChunk();
  }

  #giveUpOnFrame(): void {
    this.hasUnknownFormat = true;
    this.#parser.reset();
  }
}
