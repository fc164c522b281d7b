/** Provider-neutral types for model requests and responses. */

/**
 * Holds the provider's fields that have no neutral name. Keep `providerData` when you copy, so that they are still
 * sent.
 */
export interface Extensible {
  providerData?: Record<string, unknown>;
}

export type Part = Extensible &
  (
    | { type: 'text'; text: string }
    | { type: 'reasoning'; text: string }
    | ({ type: 'tool_call' } & ToolCall)
    | { type: 'tool_result'; id: string; name?: string; content: string | Part[] }
    /** Inline bytes, in base64. `modality` is `image`, `audio`, `video` or `document`. */
    | { type: 'blob'; modality: string; mimeType?: string; data: string }
    | { type: 'uri'; modality?: string; mimeType?: string; uri: string }
    | { type: 'file'; modality?: string; fileId: string }
    /** A provider-specific part. Its content is in `providerData`. */
    | { type: 'other' }
  );

export interface Message extends Extensible {
  role: 'system' | 'user' | 'assistant' | 'tool' | (string & {});
  content: string | Part[];
  name?: string;
}

export interface ToolCall {
  id: string;
  name: string;
  /** Parsed JSON, or the model's text where that is not valid JSON. */
  arguments: unknown;
}

export interface ToolDefinition extends Extensible {
  name: string;
  description?: string;
  /** A JSON Schema. */
  parameters?: unknown;
}

export interface LLMConfig {
  /** OpenTelemetry's name for the provider: `openai`, `anthropic`, `gcp.gemini`… */
  provider?: string;
  model?: string;
  temperature?: number;
  maxTokens?: number;
  topP?: number;
  topK?: number;
  seed?: number;
  stopSequences?: string[];
  frequencyPenalty?: number;
  presencePenalty?: number;
  /** How many alternative answers are asked for. */
  choiceCount?: number;
  tools?: ToolDefinition[];
  /** Informational: changing it does not change the request that is sent through `fetch`. */
  outputType?: 'text' | 'json' | 'image' | 'speech';
  /** All other top-level fields of a request sent through `fetch`, under the provider's own names. */
  providerData?: Record<string, unknown>;
}

/** A count that the provider did not report is absent, never 0. */
export interface Usage {
  /** All input, cached tokens included. */
  inputTokens?: number;
  /** All output, reasoning included. */
  outputTokens?: number;
  cacheReadTokens?: number;
  cacheCreationTokens?: number;
  /** The part of `cacheCreationTokens` that is kept for an hour, which costs more. */
  cacheCreation1hTokens?: number;
  /** The part of `cacheCreationTokens` that is kept for 12 hours, which costs more. */
  cacheCreation12hTokens?: number;
  reasoningTokens?: number;
  inputAudioTokens?: number;
  outputAudioTokens?: number;
}

/** Billing details that a response reports in addition to `Usage`. Found at `response.metadata.billing`. */
export interface Billing {
  /** The cost that the provider reported, in US dollars. */
  usd?: number;
  /** Counts that may be priced separately. Token counts here are also included in `Usage`. */
  units?: { [Unit in BillingUnit]?: number };
  /** Set if the provider made several requests for one answer. Each is priced by its own model and size. */
  requests?: { model?: string; usage: Usage }[];
  /** The price list has no rate for the mode of the call (`mode`), or for some other charge (`extra`). */
  unlisted?: 'mode' | 'extra';
  /** Unrecognised counts in the response's usage, which may be charged. */
  unknownCounts?: string[];
  /**
   * The model name that the provider returned, if `response.model` omits it because the requested name is more
   * specific.
   */
  model?: string;
}

/** The provider's explanation of a prompt cache miss. Found at `response.metadata.cacheMiss`. */
export interface CacheMiss {
  /** What changed: `model`, `tools`, `system`, `messages` or a setting. */
  where: string;
  tokens: number;
}

/** The names that the price list uses. */
export type BillingUnit =
  | 'input'
  | 'output'
  | `${'input' | 'output'}_${'audio' | 'image' | 'video'}`
  | `cache_${'read' | 'write' | 'write_1h' | 'write_12h' | 'audio_read' | 'image_read'}`
  | `output_${'reasoning' | 'citation'}`
  | `${'web' | 'storage' | 'rerank'}_searches`
  | `input_${'audio_seconds' | 'characters'}`;

/** Output that has no neutral type, in the provider's own shape. Found at `response.metadata.otherOutput`. */
export interface OtherOutput {
  /** Which of several alternative answers it belongs to. Default: 0. */
  choice?: number;
  /** How many characters of the answer's text came before it. Default: 0. */
  textBefore?: number;
  block: Record<string, unknown>;
}

/** In a stream, pieces with the same key and choice form one block. The first piece has the block's type. */
export type OtherPiece = OtherOutput & { key?: string };

export interface LLMResponse {
  content: string | null;
  toolCalls: ToolCall[];
  /**
   * Middleware can store anything here. Calls through `fetch` have `finishReasons` (the provider's own values),
   * `serviceTier`, `billing`…
   */
  metadata: Record<string, unknown>;
  /** The reasoning that the provider shows, if any. */
  reasoning?: string;
  model?: string;
  id?: string;
  finishReason?: 'stop' | 'length' | 'tool_calls' | 'content_filter' | (string & {});
  usage?: Usage;
}

/** A response that a handler or a middleware returns. Omitted fields get their defaults. */
export interface LLMResponseInit extends Partial<Omit<LLMResponse, 'toolCalls'>> {
  toolCalls?: (Pick<ToolCall, 'name'> & Partial<ToolCall>)[];
}

export type OutputEvent =
  /** Output that has no neutral type (audio, a citation, a provider's own tool) passes as empty text. */
  | { type: 'text'; text: string }
  | { type: 'reasoning'; text: string }
  /** A piece of a tool call. Every piece has the id and the name; the deltas add up to JSON text. */
  | { type: 'tool_call'; id: string; name: string; argumentsDelta: string };

/** Every stream ends with exactly one `done` event. */
export type StreamEvent = OutputEvent | { type: 'done'; response: LLMResponse };

export type StreamEventInit = OutputEvent | { type: 'done'; response: LLMResponseInit };

/** What is left of one rate limit, according to the provider's response headers. */
export interface Quota {
  /** `tokens` is input and output together. Anthropic also has a limit for each of the two. */
  limit: 'requests' | 'tokens' | 'input_tokens' | 'output_tokens';
  remaining: number;
  /** The time until the limit is fully replenished. */
  resetSeconds: number;
}
