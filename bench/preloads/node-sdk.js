/* Starts NodeSDK with the peer that BENCH_PEER names, and the loader hook that the peer needs to see an ES module. */
import { createRequire, register } from 'node:module';
import { pathToFileURL } from 'node:url';
import { NodeSDK } from '@opentelemetry/sdk-node';
import { instrumentationOf, PEERS } from '../peers.js';

const peer = process.env.BENCH_PEER;
const sdk = new NodeSDK({ instrumentations: [await instrumentationOf(peer)] });
sdk.start();
process.once('beforeExit', () => sdk.shutdown());

// Each peer has its own version of the hook. Registered last and for openai alone, it costs the peer least.
const fromPeer = createRequire(createRequire(import.meta.url).resolve(PEERS[peer]));
register(pathToFileURL(fromPeer.resolve('@opentelemetry/instrumentation/hook.mjs')), { data: { include: ['openai'] } });
