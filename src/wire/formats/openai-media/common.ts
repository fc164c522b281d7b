/*
 * Images, speech and transcription. Each streams pieces, and then one event that resembles the non-streaming response.
 */
import type { Billing, OutputEvent } from '../../../core/model.js';
import { failureIn } from '../../failure.js';
import type { Failure, JsonObject, StreamFormat, StreamReader, WireFormat } from '../../format.js';
import { type Reported, respond, summarize } from '../../shared/answer.js';
import { asObject, asText, unlessEmpty } from '../../shared/json.js';
import { decodeBilling, usageNames } from '../openai-common/common.js';

export const USAGE = usageNames('input_tokens', 'output_tokens');

/** The `units` that were used, with a gateway's bill and the counts that we do not know, if the usage has those. */
export function billingOf(usage: unknown, units?: Billing['units']): Billing | undefined {
  return unlessEmpty({ ...decodeBilling(usage, USAGE), units });
}

/** In a multipart form, all values are strings. */
export const asksForStream = ({ stream }: JsonObject): boolean => stream === true || stream === 'true';

/**
 * `isLast` matches the events that end one piece of the answer, such as one of several images. `report` gets those
 * events.
 */
export function mediaStream(isLast: RegExp, report: (endings: JsonObject[]) => Reported): StreamFormat {
  const createReader = (): StreamReader => {
    const endings: JsonObject[] = [];
    const reader = {
      state: 'open' as StreamReader['state'],
      failure: undefined as Failure | undefined,
      summary: () => summarize(endings.length > 0 ? { ...report(endings), finishReason: 'stop' } : {}),
      read({ data }: { data: unknown }) {
        const { b64_json: image, ...event } = asObject(data);
        const type = asText(event.type);
        reader.failure ??= failureIn(event);
        const ends = type !== undefined && isLast.test(type);
        if (ends) endings.push(event);
        if (ends) reader.state = 'complete';
        const hasOutput = type !== undefined && !reader.failure && (!ends || image !== undefined);
        const events: OutputEvent[] = hasOutput ? [{ type: 'text', text: asText(event.delta) ?? '' }] : [];
        return { events };
      },
    };
    return reader;
  };
  return { isPlainOutput: () => false, createReader };
}

export function mediaResponse(
  body: JsonObject,
  reported: Reported,
  content?: string,
): ReturnType<WireFormat['decodeResponse']> {
  const failure = failureIn(body);
  const response = respond(
    { content: content ?? null, toolCalls: [] },
    failure ? {} : { ...reported, finishReason: 'stop' },
  );
  return failure ? { response, failure } : { response };
}
