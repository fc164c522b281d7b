import type { Usage } from '../../core/model.js';

export type FindingKind =
  | 'prompt_cache_miss'
  | 'prompt_cache_unused'
  | 'tool_loop'
  | 'repeated_call'
  | 'large_tool_result'
  | 'output_truncated';

/** A finding holds positions, names and sizes, but never content. */
export interface Finding {
  kind: FindingKind;
  where: string;
  detail?: string;
  /** Returns the usage that the call would have had with this problem fixed. The difference in price is the waste. */
  usageIfFixed?(usage: Usage): Usage;
}

/** The usage if `tokens` more input tokens had been read from the cache instead of written to it. */
export function withCacheRead(usage: Usage, tokens: number): Usage {
  const { inputTokens = 0, cacheReadTokens = 0, cacheCreationTokens = 0, cacheCreation1hTokens = 0 } = usage;
  const moved = Math.min(tokens, inputTokens - cacheReadTokens);
  const written = Math.max(0, cacheCreationTokens - moved);
  return {
    ...usage,
    cacheReadTokens: cacheReadTokens + moved,
    cacheCreationTokens: written,
    cacheCreation1hTokens: Math.min(cacheCreation1hTokens, written),
    cacheCreation12hTokens: Math.min(usage.cacheCreation12hTokens ?? 0, written),
  };
}

/** The fix for a call that was unnecessary: it would have used no tokens. */
export const NO_USAGE = (): Usage => ({ inputTokens: 0, outputTokens: 0 });
