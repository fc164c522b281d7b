/*
 * An OpenAI chat stream reports usage only on request. This file requests it, and hides the extra chunk from the app.
 */
import { createParser } from 'eventsource-parser';
import type { Attempt } from '../../../call/call.js';
import { warnOnce } from '../../../core/diagnostics.js';
import { parseJson } from '../../../core/util/text.js';
import { acceptsStreamOptions } from '../../../wire/stream-usage.js';
import type { Plan } from '../plan.js';
import type { BodyReader } from '../reply/body-stream.js';
import type { ModelRequest } from '../request/request.js';
import { signedHeaders } from '../request/signature.js';
import { FrameSplitter } from './frame-splitter.js';

/** The request with usage requested. Undefined if it needs no change, or cannot be changed. */
export function askingForUsage(request: ModelRequest): ModelRequest | undefined {
  const option = request.facts.stream && request.endpoint.format.stream?.usageOption;
  if (!option || signedHeaders(request)) return undefined;
  // Most requests do not have the field, and so need not be parsed and written again.
  if (!request.text.includes(`"${option.field}"`)) return request.withFields(option.add({}) ?? {});
  const body = request.isJson ? option.add(request.body) : undefined;
  return body && request.edited({ body });
}

/**
 * The request as it is sent under the default settings. Middleware and stores see it without the usage option, so that
 * cache and replay keys match the app's own request.
 */
export function askingByDefault(request: ModelRequest, { streamUsage }: Plan): ModelRequest {
  const mayAsk = streamUsage === undefined && request.facts.stream && request.endpoint.format.stream?.usageOption;
  return (mayAsk && acceptsStreamOptions(request) && askingForUsage(request)) || request;
}

/**
 * Whether the response may have a usage chunk that the app did not ask for. A stored one may, whatever the settings.
 */
export function mayGetAddedUsage(request: ModelRequest, { streamUsage }: Plan, hasMiddleware: boolean): boolean {
  const option = request.facts.stream && request.endpoint.format.stream?.usageOption;
  if (!option || (streamUsage === false && !hasMiddleware) || !acceptsStreamOptions(request)) return false;
  return !request.text.includes(`"${option.field}"`) || option.add(request.body) !== undefined;
}

const HINT = 'a stream ended without its token counts, so its tokens and cost are estimates. To get the real counts, ';
const ASK_AT_FETCH =
  'set SPANCHAIN_STREAM_USAGE=true, or instrument({ streamUsage: true }), if the server accepts `stream_options`. Set it to false to silence this warning.';
const ASK_IN_APP =
  'add `stream_options: { include_usage: true }` to the request. The streamUsage option cannot add it, because this client does not use the fetch that spanchain wraps.';

export function hintAtMissingUsage(attempt: Attempt, request: ModelRequest, plan: Plan, canAsk: boolean): void {
  const option = request.endpoint.format.stream?.usageOption;
  if (!option || attempt.status !== 'ok' || attempt.usage || attempt.call.scope.capture) return;
  const isDecided =
    plan.streamUsage === false ||
    (canAsk && (plan.streamUsage || acceptsStreamOptions(request))) ||
    request.text.includes('"include_usage"');
  if (!isDecided) warnOnce(hintAtMissingUsage, HINT + (canAsk ? ASK_AT_FETCH : ASK_IN_APP));
}

const HAS_USAGE = /"usage"\s*:\s*\{/;

/** Removes the frame that is there only because we asked for usage. An app may not expect a chunk without choices. */
export function withoutAddedUsage(reader: BodyReader, { endpoint }: ModelRequest): BodyReader {
  const option = endpoint.format.stream?.usageOption;
  if (!option) return reader;
  const splitter = new FrameSplitter();
  const isKept = (text: string) => !(HAS_USAGE.test(text) && option.isAddedFrame({ data: dataOf(text) }));
  // Latin-1 round-trips every byte, even if a read ends inside a character.
  const read = async () => {
    for (;;) {
      const value = await reader.read();
      const received = value ? Buffer.from(value.buffer, value.byteOffset, value.length).toString('latin1') : '';
      // Nearly every read is whole frames with no usage, and need not be split and joined again.
      if (!splitter.isInFrame && received.endsWith('\n\n') && !HAS_USAGE.test(received)) return value;
      const frames = value ? splitter.push(received) : [splitter.rest()];
      const text = frames.filter(isKept).join('');
      if (text) return new Uint8Array(Buffer.from(text, 'latin1'));
      if (!value) return undefined;
    }
  };
  return { read, cancel: (reason) => reader.cancel(reason) };
}

function dataOf(frameText: string): unknown {
  let data: unknown;
  createParser({ onEvent: (message) => (data = parseJson(message.data)) }).feed(`${frameText}\n\n`);
  return data;
}
