// The provider runs in a separate thread, so that its heap and its timers are not measured as ours.
import { once } from 'node:events';
import { isMainThread, parentPort, Worker } from 'node:worker_threads';
import { startProvider } from 'spanchain/testing';
import { WebSocketServer } from 'ws';

const USAGE = { inputTokens: 20, outputTokens: 10 };
const BOTH = [
  { error: { status: 500 } },
  { error: { status: 429 }, headers: { 'retry-after-ms': '5' } },
  { error: { status: 400 } },
  { drop: true },
  { text: 'never', breakStream: { how: 'error' } },
  { text: 'never', breakStream: { how: 'cut' } },
];
const midway = (how) => ({ text: ['echo ', 'never'], breakStream: { how, afterChunks: 1 } });
const STREAMING = [...BOTH, midway('error'), midway('cut'), midway('hang')];

export async function startFaultyProvider() {
  const worker = new Worker(new URL(import.meta.url));
  const [urls] = await once(worker, 'message');
  const stop = async () => {
    worker.postMessage('stop');
    const [books] = await once(worker, 'message');
    await worker.terminate();
    return books;
  };
  return { ...urls, stop };
}

if (!isMainThread) {
  const books = { requests: 0, faults: 0, tokens: 0, open: 0 };
  const reply = ({ body, closedEarly }) => {
    books.open++;
    closedEarly.then(() => books.open--);
    const faults = body.stream ? STREAMING.slice(0, body.user === 'no-silence' ? -1 : undefined) : BOTH;
    if (++books.requests % 10 === 0) return faults[books.faults++ % faults.length];
    const question = body.messages[0].content;
    // A caller that stops reading gets no usage. Otherwise, whether the usage reached it would be a race.
    if (question.startsWith('leave')) return midway('hang');
    books.tokens += USAGE.inputTokens + USAGE.outputTokens;
    return { text: ['echo ', question], usage: USAGE };
  };
  const { openaiUrl } = await startProvider(reply, { keepRequests: false });

  const answerOnSocket = (socket, { stream_id, input, model }) => {
    const send = (type, fields) => socket.send(JSON.stringify({ type, stream_id, ...fields }));
    const response = { id: `resp_${++books.requests}`, model };
    send('response.created', { response });
    if (books.requests % 10 === 0) {
      books.faults++;
      return send('error', { error: { code: 'server_error' } });
    }
    books.tokens += USAGE.inputTokens + USAGE.outputTokens;
    send('response.output_text.delta', { output_index: 0, delta: `echo ${input}` });
    const usage = { input_tokens: USAGE.inputTokens, output_tokens: USAGE.outputTokens };
    send('response.completed', { response: { ...response, usage } });
  };
  const sockets = new WebSocketServer({ host: '127.0.0.1', port: 0 });
  sockets.on('connection', (socket) => socket.on('message', (data) => answerOnSocket(socket, JSON.parse(data))));
  await once(sockets, 'listening');
  const socketUrl = `ws://127.0.0.1:${sockets.address().port}/v1/responses`;
  parentPort.on('message', () => parentPort.postMessage(books)).postMessage({ url: openaiUrl, socketUrl });
}
