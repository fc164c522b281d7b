import 'spanchain/register';
import { pipeline } from 'node:stream/promises';
import { flush } from 'spanchain';
import { forecast } from '../agent.js';

/** Returns the whole answer. Lambda freezes the process as soon as the promise settles. */
export async function handler({ body }) {
  try {
    return { statusCode: 200, body: await (await forecast(body)).text() };
  } finally {
    await flush();
  }
}

/** The streaming version, for `awslambda.streamifyResponse`. */
export async function streamingHandler({ body }, responseStream) {
  try {
    await pipeline((await forecast(body)).body, responseStream, { end: false });
  } finally {
    await flush();
    responseStream.end();
  }
}
