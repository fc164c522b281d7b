import { sharedSymbol } from '../../core/util/shared.js';
import type { Layer } from '../config/options.js';
import type { Fetch } from './request/request.js';

/**
 * The parts of one of our wrappers. Wrapping it again makes a single wrapper with more layers, and so a single span.
 */
export interface Wrapping {
  readonly fetch: Fetch;
  readonly layers: readonly Layer[];
  /** Whether the layers from `instrument` apply after these. */
  readonly global: boolean;
}

export const WRAPPING = sharedSymbol('wrapping');

/** Other libraries copy a fetch's properties to their own wrapper, so the mark records which function it belongs to. */
export function wrappingOf(fetch: Fetch): Wrapping | undefined {
  const mark = Reflect.get(fetch, WRAPPING) as { of: Fetch; wrapping: Wrapping } | undefined;
  return mark?.of === fetch ? mark.wrapping : undefined;
}
