/* The Responses API over a WebSocket. A request is the usual body with a `type`, and its events are the usual ones. */
import type { JsonObject, SocketReading, SocketResponse, SocketSession } from '../../format.js';
import { asObject, asText, omit } from '../../shared/json.js';
import { openaiResponses } from './index.js';

export class ResponsesSession implements SocketSession {
  readonly format = openaiResponses;
  /** The settings of the latest request, and the input that the app has steered with since. */
  #settings: JsonObject = {};
  #steering: JsonObject = {};

  requestIn(message: JsonObject): JsonObject | undefined {
    if (message.type === 'response.steer') this.#steering = omit(message, 'type');
    if (message.type !== 'response.create') return undefined;
    const body = { input: [], ...omit(message, 'type', 'stream_id'), stream: true };
    this.#settings = omit(body, 'input');
    return body;
  }

  /** Responses with the same `stream_id` are sent one after the other. */
  read<Open extends SocketResponse>(event: JsonObject, open: readonly Open[]): SocketReading<Open> {
    const type = asText(event.type) ?? '';
    if (type !== 'error' && (!type.startsWith('response.') || type.startsWith('response.steer'))) return {};
    const { id, model } = asObject(event.response);
    const response = open.find(
      (each) => each.message.stream_id === event.stream_id && !(id && each.id && each.id !== id),
    );
    if (response || !asText(id)) return { response, id: asText(id) };
    // After steering, the server starts a new response without being asked.
    return { id: asText(id), begins: { model, input: [], ...this.#settings, ...this.#steering, stream: true } };
  }
}
