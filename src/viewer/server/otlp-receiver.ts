import type { IncomingMessage, ServerResponse } from 'node:http';
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { errorMessage } from '../../core/errors.js';
import { FileProblem } from '../../runs/read/documents.js';
import type { LiveRun } from './live-run.js';
import { decodeRequest, encodeRefusal } from './otlp-protobuf.js';

export const OTLP_ROUTE = /^\/v1\/(traces|logs|metrics)\/?$/;

const MAX_BYTES = 64 * 1024 * 1024;
const JSON_TYPE = 'application/json';
const PROTOBUF_TYPE = 'application/x-protobuf';

class Refusal extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

const tooLarge = () => new Refusal(413, 'The request is above the limit of 64 MiB.');

/** Answers one export request. Metrics are accepted and not kept, so that an app's exporter does not report errors. */
export async function receiveOtlp(signal: string, request: IncomingMessage, response: ServerResponse, run: LiveRun) {
  const type = request.headers['content-type']?.split(';')[0]?.trim().toLowerCase();
  const isProtobuf = type === PROTOBUF_TYPE;
  const answer = (status: number, body: string | Uint8Array) =>
    response.writeHead(status, { 'content-type': isProtobuf ? PROTOBUF_TYPE : JSON_TYPE }).end(body);
  try {
    if (!isProtobuf && type !== JSON_TYPE) throw new Refusal(415, `Send ${JSON_TYPE} or ${PROTOBUF_TYPE}.`);
    const bytes = await bodyOf(request);
    if (signal === 'traces' || signal === 'logs') {
      run.read(isProtobuf ? decodeRequest(signal, bytes) : JSON.parse(new TextDecoder().decode(bytes)));
    }
    answer(200, isProtobuf ? '' : '{}');
  } catch (error) {
    const { status, message } = error instanceof Refusal ? error : new Refusal(400, reasonOf(error));
    if (!request.complete) response.setHeader('connection', 'close');
    answer(status, isProtobuf ? encodeRefusal(message) : JSON.stringify({ message }));
  }
}

function reasonOf(error: unknown): string {
  return error instanceof FileProblem
    ? `The request ${error.message}.`
    : `The request is not OTLP: ${errorMessage(error)}`;
}

async function bodyOf(request: IncomingMessage): Promise<Buffer> {
  const encoding = request.headers['content-encoding']?.trim().toLowerCase() || 'identity';
  if (encoding !== 'gzip' && encoding !== 'identity') throw new Refusal(415, 'Send the body as it is, or with gzip.');
  if (Number(request.headers['content-length']) > MAX_BYTES) throw tooLarge();
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of request.iterator({ destroyOnReturn: false })) {
    length += chunk.length;
    if (length > MAX_BYTES) throw tooLarge();
    chunks.push(chunk);
  }
  const body = Buffer.concat(chunks);
  if (encoding !== 'gzip') return body;
  return promisify(gunzip)(body, { maxOutputLength: MAX_BYTES }).catch((error: NodeJS.ErrnoException) => {
    throw error.code === 'ERR_BUFFER_TOO_LARGE' ? tooLarge() : error;
  });
}
