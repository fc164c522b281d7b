import type { OutputEvent } from '../../core/model.js';

export type ToolCallEvent = Extract<OutputEvent, { type: 'tool_call' }>;

export function joinText(events: OutputEvent[], type: 'text' | 'reasoning'): string {
  let text = '';
  for (const event of events) if (event.type === type) text += event.text;
  return text;
}

/** Empty text is a placeholder for output that has no neutral type, so there is nothing to write. */
export function isBlank(event: OutputEvent): boolean {
  return event.type !== 'tool_call' && event.text === '';
}

/** An id for something that a middleware created. It is unique, because frameworks merge messages that share an id. */
export function madeUpId(prefix: string): string {
  return prefix + crypto.randomUUID().replaceAll('-', '');
}
