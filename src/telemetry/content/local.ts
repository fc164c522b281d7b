/*
 * Content that stays on this machine, in a saved run or the viewer. It bypasses the span, so span size limits do not
 * apply.
 */
import type { Span } from '@opentelemetry/api';
import { shared } from '../../core/util/shared.js';
import type { ContentField } from '../names.js';

export interface LocalContent {
  /**
   * The JSON of each message, part or tool. Each field replaces the same field of the span's earlier `LocalContent`.
   */
  lists: Partial<Record<ContentField, string[]>>;
  errorMessage?: string;
  /** False if it was captured only for the viewer, and must not be sent anywhere else. */
  isExported: boolean;
}

export interface LocalOutput {
  readonly hasViewer: boolean;
  addContent(span: Span, content: LocalContent): void;
}

/** `output` is set while spans are saved or viewed. */
export const local = shared<{ output?: LocalOutput }>('local-content', () => ({}));
