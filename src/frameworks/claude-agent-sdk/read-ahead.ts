import { guard } from '../../core/diagnostics.js';
import type { SdkMessage } from './messages.js';
import type { Session } from './session.js';

const WHAT = 'following the Claude Agent SDK';

export type Query = AsyncGenerator<SdkMessage, void>;

/**
 * Passes each message to the session as it arrives, and buffers it until the app reads it. Claude Code keeps working
 * while the app is busy, so timing the app's reads would be wrong. The SDK's own buffer is unbounded too. The query is
 * modified in place, so that it keeps its other methods.
 */
export function readAhead(query: Query, session: Session, isHidden: (message: SdkMessage) => boolean): void {
  const sdk = { next: query.next.bind(query), return: query.return.bind(query) };
  const unread: SdkMessage[] = [];
  let end: { error: unknown } | 'done' | undefined;
  let wake = () => {};

  async function read(): Promise<void> {
    try {
      for (let step = await sdk.next(); !step.done; step = await sdk.next()) {
        const message = step.value;
        if (!guard(WHAT, () => isHidden(message))) unread.push(message);
        guard(WHAT, () => session.handleMessage(message));
        wake();
      }
      guard(WHAT, () => session.close());
      end = 'done';
    } catch (error) {
      guard(WHAT, () => session.fail(error));
      end = { error };
    }
    wake();
  }

  async function* deliver(): AsyncGenerator<SdkMessage, void> {
    try {
      while (unread.length > 0 || !end) {
        const message = unread.shift();
        if (message) yield message;
        else await new Promise<void>((resolve) => (wake = resolve));
      }
      if (end !== 'done') throw end.error;
    } finally {
      await stop();
    }
  }

  function stop(): Promise<unknown> {
    guard(WHAT, () => session.close());
    return sdk.return();
  }

  const messages = deliver();
  const methods = {
    next: () => messages.next(),
    // Stop the SDK first: a waiting generator does not handle `return`, and an unstarted one skips its `finally`.
    return: (value: undefined) => stop().then(() => messages.return(value)),
    throw: (error: unknown) => stop().then(() => messages.throw(error)),
    [Symbol.asyncIterator]: () => messages,
  };
  for (const name of Reflect.ownKeys(methods)) {
    Object.defineProperty(query, name, { value: Reflect.get(methods, name), writable: true, configurable: true });
  }
  void read();
}
