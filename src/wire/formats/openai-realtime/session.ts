/* OpenAI's Realtime API. The server keeps the conversation, so a request is what the app has added since the last one. */
import type { JsonObject, SocketReading, SocketResponse, SocketSession } from '../../format.js';
import { asObject, asText, defined } from '../../shared/json.js';
import { openaiRealtime } from './index.js';

/** If the app adds more items than this between two responses, only the latest ones appear on the span. */
const MAX_ITEMS = 1000;

export class RealtimeSession implements SocketSession {
  readonly format = openaiRealtime;
  readonly answersUnasked = true;
  #settings: JsonObject;
  #items: unknown[] = [];

  constructor(model: string | undefined) {
    this.#settings = { model };
  }

  requestIn(message: JsonObject): JsonObject | undefined {
    if (message.type === 'session.update') this.#update(message.session);
    if (message.type === 'conversation.item.create' && this.#items.push(message.item) > MAX_ITEMS) this.#items.shift();
    return message.type === 'response.create' ? this.#request(asObject(message.response)) : undefined;
  }

  read<Open extends SocketResponse>(event: JsonObject, open: readonly Open[]): SocketReading<Open> {
    const type = asText(event.type) ?? '';
    if (type === 'session.created' || type === 'session.updated') this.#update(event.session);
    // Another model transcribes the user's speech, and is billed separately.
    if (type === 'conversation.item.input_audio_transcription.completed') return { isUnreadCharge: true };
    if (type === 'error') return { response: open.find((each) => !each.id && isRefusalOf(each.message, event)) };

    const id = type.startsWith('response.') ? asText(event.response_id ?? asObject(event.response).id) : undefined;
    if (!id) return {};
    const response =
      open.find((each) => each.id === id) ?? (event.response ? open.find((each) => !each.id) : undefined);
    // The server answers by itself when the user stops speaking.
    return response || !event.response ? { response, id } : { id, begins: this.#request({}) };
  }

  #update(session: unknown): void {
    this.#settings = { ...this.#settings, ...settingsIn(asObject(session)) };
  }

  /** Builds a Responses API request body, whose items and tools have the same shapes. */
  #request(response: JsonObject): JsonObject {
    const input = Array.isArray(response.input) ? response.input : this.#items.splice(0);
    return { ...this.#settings, ...settingsIn(response), input };
  }
}

function settingsIn({ model, instructions, tools, temperature, ...rest }: JsonObject): JsonObject {
  const max_output_tokens = rest.max_output_tokens ?? rest.max_response_output_tokens;
  return defined({ model, instructions, tools, temperature, max_output_tokens });
}

/** An error refers to the client's event only if that had an id. Otherwise we match by the error's code and param. */
function isRefusalOf(message: JsonObject, event: JsonObject): boolean {
  const { event_id, code, param } = asObject(event.error);
  if (event_id || message.event_id) return event_id === message.event_id;
  return code === 'conversation_already_has_active_response' || (asText(param)?.startsWith('response') ?? false);
}
