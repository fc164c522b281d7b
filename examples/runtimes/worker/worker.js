import { flush, instrument } from 'spanchain';
import { forecast } from '../agent.js';
import { startSdk } from './sdk.js';

instrument();
let started = false;

export default {
  async fetch(request, env, ctx) {
    // A Worker cannot start a timer or generate a random number outside a request.
    if (!started) startSdk(env.OTEL_EXPORTER_OTLP_ENDPOINT);
    started = true;
    try {
      return await forecast(await request.text());
    } finally {
      ctx.waitUntil(flush());
    }
  },
};
