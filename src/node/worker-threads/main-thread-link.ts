import { BroadcastChannel, getEnvironmentData, isMainThread, threadId } from 'node:worker_threads';
import type { ReadableSpan } from '@opentelemetry/sdk-trace';
import { guard } from '../../core/diagnostics.js';
import { INSTRUMENTATION_SCOPE } from '../../core/otel.js';
import { spanBytes } from '../export/batching/batcher.js';
import { packSpan } from '../export/batching/items.js';
import { MIB } from '../export/limits.js';
import { sharedCounter } from '../export/messages.js';
import type { SpanWatcher } from '../otel-internals/sdk-internals.js';
import { filtered } from '../other-libraries/content-filter.js';
import { eventRangeOf, noteEnd, noteStart } from '../output/event-order.js';
import {
  type Envelope,
  INVITATION_KEY,
  type Introduction,
  type Invitation,
  type Message,
  type Purpose,
} from './messages.js';

/** Limits the memory that a worker can fill while the main thread is blocked. */
export const MAX_UNREAD_BYTES = 128 * MIB;

/** A worker thread's side of the channel to the main thread. */
export class MainThreadLink {
  /** Posted just before the first other message, so that a thread that records nothing posts nothing. */
  readonly introduction: Introduction;
  readonly #invitation: Invitation;
  #channel: BroadcastChannel | undefined;

  /** Undefined in the main thread, and in a worker that was started before the main thread loaded spanchain. */
  static find(printing: boolean, savePath: string | undefined): MainThreadLink | undefined {
    const invitation = isMainThread ? undefined : (getEnvironmentData(INVITATION_KEY) as Invitation | undefined);
    return invitation && new MainThreadLink(invitation, printing, savePath);
  }

  private constructor(invitation: Invitation, printing: boolean, savePath: string | undefined) {
    this.#invitation = invitation;
    this.introduction = {
      draw: printing && invitation.draws,
      save: savePath !== undefined && savePath === invitation.savePath,
      dropped: { export: sharedCounter(), output: sharedCounter() },
      hasUnsentMetrics: sharedCounter(),
    };
  }

  get unreadBytes(): number {
    return Atomics.load(this.#invitation.unreadBytes, 0);
  }

  get closed(): boolean {
    return Atomics.load(this.#invitation.closed, 0) === 1;
  }

  open(): BroadcastChannel {
    if (this.#channel) return this.#channel;
    this.#channel = new BroadcastChannel(this.#invitation.channel);
    // Nested workers share the channel. Their messages would pile up here if nothing took them.
    this.#channel.onmessage = () => {};
    this.#channel.unref();
    this.post({ type: 'introduction', ...this.introduction });
    return this.#channel;
  }

  post(message: Message, bytes = 1): void {
    if (this.closed) return;
    this.open().postMessage({ ...message, threadId, bytes } satisfies Envelope);
    Atomics.add(this.#invitation.unreadBytes, 0, bytes);
  }

  /** Posts each span as it ends, and also as it starts, so that the main thread can end what this thread leaves open. */
  spanPoster(purpose: Purpose): SpanWatcher {
    const drawn = purpose === 'output' && this.introduction.draw;
    const announced = new WeakSet<ReadableSpan>();
    let lastAttributes: object | undefined;

    const post = (span: ReadableSpan, ended: boolean) => {
      const { attributes, schemaUrl } = span.resource;
      const resource = attributes === lastAttributes ? undefined : { attributes, schemaUrl };
      const eventRange = drawn ? eventRangeOf(span) : undefined;
      const sent = filtered(span);
      this.post({ type: 'span', purpose, span: packSpan(sent), ended, resource, eventRange }, spanBytes(sent));
      lastAttributes = attributes;
    };
    const isWanted = (span: ReadableSpan) => drawn || span.instrumentationScope.name === INSTRUMENTATION_SCOPE;
    const hasRoom = () => this.unreadBytes < MAX_UNREAD_BYTES;

    return {
      onStart: (span, parentContext) =>
        guard('passing a span to the main thread', () => {
          if (drawn) noteStart(span, parentContext);
          if (!isWanted(span) || !hasRoom()) return;
          post(span, false);
          announced.add(span);
        }),
      onEnd: (span) =>
        guard('passing a span to the main thread', () => {
          if (drawn) noteEnd(span);
          // Always post the end of an announced span, or the main thread would treat the span as cancelled.
          if (announced.has(span)) post(span, true);
          else if (purpose === 'output' && !drawn) return;
          else if (hasRoom()) post(span, true);
          else Atomics.add(this.introduction.dropped[purpose], 0, 1);
        }),
    };
  }

  /** Keeps `saver` from writing a span that the main thread has already saved as cancelled. */
  untilClosed(saver: SpanWatcher): SpanWatcher {
    if (!this.introduction.save) return saver;
    return {
      onStart: (span, parentContext) => saver.onStart?.(span, parentContext),
      onEnd: (span) => void (this.closed || saver.onEnd?.(span)),
    };
  }
}
