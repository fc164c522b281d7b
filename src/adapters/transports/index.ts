/*
 * Observes model calls that bypass spanchain's fetch wrapper. It only reads: the app gets the same bytes at the same
 * times.
 */
import { guard } from '../../core/diagnostics.js';
import { onTestFileEnd } from './jest-sandbox.js';
import { watchHttp } from './node-http/http1.js';
import { watchHttp2 } from './node-http/http2.js';
import { watchUndici } from './undici/index.js';
import { restoreGlobalClass } from './undici/websocket.js';

/**
 * Returns an undo function. Other runtimes lack these channels, and may build their node:http on the wrapped `fetch`.
 */
export function installTransports(): () => void {
  const { undici, llhttp, bun, deno } = globalThis.process?.versions ?? {};
  if (!undici || !llhttp || bun || deno) return () => {};
  const undo = [watchUndici, watchHttp, watchHttp2].map((watch) => guard('watching a transport', watch));
  const uninstall = () => {
    for (const each of undo.splice(0)) each?.();
    restoreGlobalClass();
  };
  undo.push(guard('watching a transport', () => onTestFileEnd(uninstall)));
  return uninstall;
}
