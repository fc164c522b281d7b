/** Chat and legacy completions both answer with a list of choices, and differ in what a choice holds. */
import type { OutputEvent } from '../../../core/model.js';
import { failureIn, readEmbeddedFailure } from '../../failure.js';
import type { Failure, Frame, FrameReading, JsonObject, ResponseSummary, WireFormat } from '../../format.js';
import { type Output, respond, summarize } from '../../shared/answer.js';
import { asCount, asObject, asObjects, asText, isObject } from '../../shared/json.js';
import { SummaryReader } from '../../shared/summary-reader.js';
import { COMPLETION_USAGE, DONE, decodeBilling, decodeUsage, FINISH_REASONS } from './common.js';

export function indexOf(choice: JsonObject): number {
  return asCount(choice.index) ?? 0;
}

/** OpenRouter reports an upstream failure at the top level or in the affected choice. Groq uses its own field. */
export function failureOf(body: JsonObject, choices: JsonObject[]): Failure | undefined {
  const error = choices.find((choice) => choice.error)?.error ?? (body.x_groq && asObject(body.x_groq).error);
  return failureIn(body) ?? (error ? readEmbeddedFailure({ error }) : undefined);
}

export function decodeChoices(
  body: unknown,
  outputOf: (choice: JsonObject) => Output,
): ReturnType<WireFormat['decodeResponse']> {
  if (!isObject(body) || !(Array.isArray(body.choices) || body.error)) return undefined;
  const choices = asObjects(body.choices);
  const first = asObject(choices[0]);
  const response = respond(outputOf(first), {
    id: body.id,
    model: body.model,
    serviceTier: body.service_tier,
    usage: decodeUsage(body.usage, COMPLETION_USAGE),
    billing: decodeBilling(body.usage, COMPLETION_USAGE),
    finishReason: FINISH_REASONS.read(asText(first.finish_reason)),
    finishReasons: choices.map((choice) => asText(choice.finish_reason)).filter((word) => word !== undefined),
  });
  const failure = failureOf(body, choices);
  return failure ? { response, failure } : { response };
}

export abstract class ChoicesReader extends SummaryReader {
  /** The events of the first choice. */
  protected abstract eventsOf(choice: JsonObject): OutputEvent[];
  protected abstract hasOutput(choice: JsonObject): boolean;

  read({ event, data }: Frame): FrameReading {
    if (data === DONE) {
      this.state = 'closed';
      return { events: [], waits: true };
    }
    const chunk = asObject(data);
    const choices = asObjects(chunk.choices);
    const usage = chunk.usage ?? asObject(chunk.x_groq).usage;
    this.identify(chunk.id, chunk.model, chunk.service_tier);
    this.count(usage);
    const failure = event === 'error' ? readEmbeddedFailure(data) : failureOf(chunk, choices);
    if (failure) {
      this.failure = failure;
      return { events: [] };
    }
    let events: OutputEvent[] = [];
    let finishes = false;
    for (const choice of choices) {
      const word = asText(choice.finish_reason);
      this.follow(indexOf(choice), word);
      finishes ||= word !== undefined;
      if (indexOf(choice) === 0) events = this.eventsOf(choice);
    }
    if (events.length === 0 && choices.some(this.hasOutput)) events = [{ type: 'text', text: '' }];
    return finishes || (isObject(usage) && choices.length === 0) ? { events, waits: true } : { events };
  }

  summary(): ResponseSummary {
    const usage = decodeUsage(this.usage, COMPLETION_USAGE);
    const billing = decodeBilling(this.usage, COMPLETION_USAGE);
    return summarize({ ...this.reported(), usage, billing, finishReason: FINISH_REASONS.read(this.finishOf(0)) });
  }
}
