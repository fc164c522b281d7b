/*
 * Unless `store` is false, the AI SDK sends earlier Responses output back as references by id. OpenAI does not know a
 * fallback target's items, so we keep those and substitute them for the references.
 */
import { LRUCache } from 'lru-cache';
import { warnOnce } from '../../../core/diagnostics.js';
import type { Frame, JsonObject, StreamEncoder } from '../../../wire/format.js';
import { asObject, asObjects, omit } from '../../../wire/shared/json.js';
import type { ModelRequest } from '../request/request.js';
import { references } from './references.js';

const items = new LRUCache<string, JsonObject>({
  maxSize: 32 * 2 ** 20,
  sizeCalculation: (item) => JSON.stringify(item).length,
});

const LOCAL_IDS_WARNING =
  'a fallback target has answered a Responses call of the AI SDK, which will refer to that output by an id that only this process knows. ' +
  'Set providerOptions: { openai: { store: false } }, so that the conversation can continue in any process.';

export function noteItems(request: ModelRequest, body: unknown): void {
  if (request.body.store === false) return;
  for (const item of asObjects(asObject(body).output)) {
    items.set(String(item.id), omit(item, 'id', 'status'));
    references.resolve = resolve;
    if (request.header('user-agent')?.includes('ai-sdk')) warnOnce(items, LOCAL_IDS_WARNING);
  }
}

export function notingItems(request: ModelRequest, encoder: StreamEncoder): StreamEncoder {
  return {
    carry: (frame, events) => encoder.carry(frame, events),
    add: (event) => encoder.add(event),
    end(response): Frame[] {
      const frames = encoder.end(response);
      noteItems(request, asObject(frames.at(-1)?.data).response);
      return frames;
    },
  };
}

function resolve(request: ModelRequest): ModelRequest {
  if (!request.text.includes('"item_reference"')) return request;
  const given = asObjects(request.body.input);
  const input = given.map((item) => (item.type === 'item_reference' && items.get(String(item.id))) || item);
  return input.some((item, index) => item !== given[index])
    ? request.edited({ body: { ...request.body, input } })
    : request;
}
