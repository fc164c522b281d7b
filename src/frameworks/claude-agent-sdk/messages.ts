/* What we read of the Claude Agent SDK's messages. */
import type { JsonObject } from '../../wire/format.js';

export interface Block extends JsonObject {
  type: string;
  id?: string;
  name?: string;
  input?: unknown;
  tool_use_id?: string;
  content?: unknown;
  is_error?: boolean;
}

/** A message of Anthropic's API. */
export interface ApiMessage {
  id?: string;
  model?: string;
  content?: string | Block[];
  stop_reason?: string | null;
  usage?: JsonObject;
}

export interface StreamEvent {
  type: string;
  message?: ApiMessage;
  delta?: { stop_reason?: string | null };
  usage?: JsonObject;
}

/** `inputTokens` excludes cached tokens. */
export interface ModelUsage {
  inputTokens?: number;
  outputTokens?: number;
  cacheReadInputTokens?: number;
  cacheCreationInputTokens?: number;
  costUSD?: number;
}

export interface SdkMessage {
  type: string;
  subtype?: string;
  session_id?: string;
  /** The tool call that started the subagent whose message this is. */
  parent_tool_use_id?: string | null;
  /** That subagent's `task_id`. */
  agent_id?: string;
  subagent_type?: string;
  message?: ApiMessage;
  event?: StreamEvent;
  error?: string;
  request_id?: string;
  api_error_status?: number | null;

  /* This field and the next ones are set on `system` messages. */
  model?: string;
  status?: string | null;
  error_status?: number | null;
  retry_delay_ms?: number;
  task_id?: string;
  task_type?: string;
  tool_use_id?: string;
  is_backgrounded?: boolean;
  patch?: { is_backgrounded?: boolean };
  summary?: string;

  /* This field and the next ones are set on `result` messages. */
  is_error?: boolean;
  terminal_reason?: string;
  result?: string;
  errors?: string[];
  /** Running totals, which a resumed session continues. */
  modelUsage?: Record<string, ModelUsage>;
  model_usage_since_last_result?: Record<string, ModelUsage>;
}

export function blocksOf({ message }: SdkMessage): Block[] {
  return Array.isArray(message?.content) ? message.content : [];
}
