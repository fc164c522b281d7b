/* Content that stays on this machine, in a saved run or the viewer. It goes past the span, so it needs no cutting to a span's size. */
import type { Span } from '@opentelemetry/api';
import { shared } from '../../core/util/shared.js';
import type { ContentField } from '../names.js';

export interface LocalContent {
  /** The JSON of each message, part or tool. A field replaces what an earlier `LocalContent` of the span had in it. */
  lists: Partial<Record<ContentField, string[]>>;
  errorMessage?: string;
  /** False if it was captured for the viewer only, and may go nowhere else. */
  isExported: boolean;
}

export interface LocalOutput {
  readonly hasViewer: boolean;
  addContent(span: Span, content: LocalContent): void;
}

/** `output` is set while spans are saved or viewed. */
export const local = shared<{ output?: LocalOutput }>('local-content', () => ({}));
