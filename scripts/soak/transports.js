// The clients whose calls bypass spanchain's fetch wrapper. None retries, so that each call is one span.
import { once } from 'node:events';
import { Agent } from 'node:http';
import OpenAI from 'openai';
import OpenAI4 from 'openai-4';
import undici from 'undici';
import WebSocket from 'ws';

export function otherTransports({ url, socketUrl }) {
  const options = { apiKey: 'soak', baseURL: url, maxRetries: 0 };
  const httpAgent = new Agent({ keepAlive: true });

  // One socket serves the whole run, with a separate `stream_id` for each call.
  const connection = new WebSocket(socketUrl);
  const opened = once(connection, 'open');
  const lanes = new Map();
  let count = 0;
  connection.on('message', (data) => {
    const { type, stream_id, delta } = JSON.parse(data);
    const lane = lanes.get(stream_id);
    if (delta) lane.text += delta;
    if (type !== 'error' && type !== 'response.completed') return;
    lanes.delete(stream_id);
    if (type === 'error') lane.reject(new Error('The response failed'));
    else lane.resolve(lane.text);
  });
  async function socket(input) {
    await opened;
    const stream_id = `lane-${count++}`;
    connection.send(JSON.stringify({ type: 'response.create', model: 'gpt-4o-mini', input, stream_id }));
    return new Promise((resolve, reject) => lanes.set(stream_id, { text: '', resolve, reject }));
  }

  return {
    http: new OpenAI4({ ...options, httpAgent }),
    undici: new OpenAI({ ...options, fetch: undici.fetch }),
    socket,
    closeIdle: () => httpAgent.destroy(),
    close() {
      connection.close();
      return once(connection, 'close');
    },
  };
}
