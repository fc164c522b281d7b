import { type CallContext, callOf } from '../protocol.js';

/**
 * Whether the call's result tells us anything about the provider. An inner cache hit does not, and a shared request is
 * reported by its first caller. A replay counts as the provider, so that a run replays as it was recorded.
 */
export function reachedProvider(ctx: CallContext): boolean {
  const { storedSource } = callOf(ctx);
  return storedSource === undefined || storedSource === 'replay';
}
