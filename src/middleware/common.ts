import { type CallContext, type CallInfo, callOf, check, emit, reportFault, type Traits } from '../protocol.js';

/** Traits of a middleware that neither reads nor changes the output. */
export const PASS_THROUGH: Traits = { allFormats: true, runsOnce: true, readsOutput: false };

/**
 * Converts the result of a `key` option to text. Objects and promises are rejected, since all would give the same key.
 */
export function keyText(owner: string, key: unknown): string {
  if (typeof key === 'object' && key !== null) throw check.invalid(`${owner}: the result of key`, 'a string', key);
  return String(key ?? '');
}

/** The call, followed by the outer calls that it is made for. */
export function callsOf(ctx: CallContext): CallInfo[] {
  const call = callOf(ctx);
  return call.outerContext ? [call, ...callsOf(call.outerContext)] : [call];
}

export function reportStoreFault(ctx: CallContext, middleware: string, fault: unknown): void {
  emit(ctx, 'spanchain.store.unavailable', { 'spanchain.store.name': middleware });
  reportFault(`the store of the middleware "${middleware}"`, fault);
}
