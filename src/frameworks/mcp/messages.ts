/* What we read of the MCP SDK, in versions 1 and 2. */

export type Id = string | number;

export interface Message {
  id?: Id;
  method?: string;
  params?: { name?: unknown; arguments?: unknown; _meta?: unknown; requestId?: Id; reason?: string };
  result?: { isError?: boolean; content?: unknown; structuredContent?: unknown; protocolVersion?: string };
  error?: { code: number; message: string };
}

export interface Extra {
  /** The HTTP request, in version 2. */
  request?: { headers?: Headers };
  /** The same in version 1. */
  requestInfo?: { headers?: Record<string, unknown> };
}

export interface Transport {
  sessionId?: string;
  protocolVersion?: string;
  start(): Promise<void>;
  send(message: Message, options?: { requestSignal?: AbortSignal }): Promise<void>;
  onmessage?(message: Message, extra?: Extra): void;
  onclose?(): void;
}

/** What a client or a server knows, and its transport does not. */
export interface PeerInfo {
  /** The SDK makes the spans of tool calls itself, and carries the trace. */
  readonly hasOwnSpans: boolean;
  version(): string | undefined;
  /** The app's options for the request that is on its way to the transport. */
  sending?: { signal?: AbortSignal };
}
