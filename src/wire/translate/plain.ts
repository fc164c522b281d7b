/* A request with nothing provider-specific left in it. It is read from one format, and written in another. */
import type { LLMConfig, Message, ToolDefinition } from '../../core/model.js';
import type { JsonObject } from '../format.js';

export type ChatFormat = 'openai-chat' | 'openai-responses' | 'anthropic' | 'gemini';

export interface Intent {
  toolChoice?: 'none' | 'required' | { name: string };
  /** Only these tools may be called. */
  allowedTools?: string[];
  oneCallAtATime?: boolean;
  json?: { schema?: JsonObject; name?: string; strict?: boolean };
}

export interface PlainTool extends Omit<ToolDefinition, 'parameters' | 'providerData'> {
  parameters: JsonObject;
  strict: boolean;
}

export interface PlainRequest extends Intent {
  from: ChatFormat;
  system: string;
  /** The turns alternate, and the results of a turn's calls are one message straight after it. */
  turns: Message[];
  tools: PlainTool[];
  config: LLMConfig;
  /** The fields that had to be left out, under the app's own names. */
  dropped: Set<string>;
}

/**
 * The request cannot be translated. `reason` is a metric attribute, so it must be our own term or an API field name.
 */
export class Untranslatable extends Error {
  readonly reason: string;

  constructor(reason: string) {
    super(`The request cannot be carried over: ${reason}`);
    this.reason = /^[a-z_]{1,40}$/i.test(reason) ? reason : 'unknown_part';
  }
}
