/* A fetch that is no model call. The stub does nothing, so that what the wrapper adds stands out. */
import assert from 'node:assert/strict';
import { startSdk } from './sdk.js';

const URLS = Array.from({ length: 1024 }, (_, id) => `https://shop.invalid/api/v2/customers/${id}/orders?status=open`);

export async function setUp({ subject, build }) {
  const answered = Promise.resolve(new Response());
  globalThis.fetch = () => answered;
  const telemetry = startSdk();
  if (subject === 'spanchain') (await import(build)).instrument();
  let next = 0;
  return {
    run: () => fetch(URLS[next++ % URLS.length], { method: 'POST', body: '{}' }),
    check: async () => assert.equal((await telemetry()).spans, 0),
  };
}
