import type { CacheMiss } from '../../core/model.js';
import type { CacheRule } from '../../core/models/model-facts.js';
import { factsOf } from '../../core/models/table.js';
import { MARKERS, USUAL_RULE } from './cache-rules.js';
import type { Comparison } from './compare.js';
import { type Finding, withCacheRead } from './finding.js';
import type { SentRequest } from './history.js';
import { sizeOf } from './outline.js';
import { placeOfChange } from './system-print.js';

/** Providers cache in steps of up to 128 tokens, and our shares are estimates. Less than this is noise. */
const SMALLEST_LOSS = 256;
const HOUR = 3600;
const MARKER = new RegExp(`"(?:${MARKERS.join('|')})"\\s*:\\s*[{t]`);
const EXPLICIT_MODE = /"prompt_cache_options"\s*:\s*\{[^}]*"mode"\s*:\s*"explicit"/;

const tokensIn = ({ usage, outline }: SentRequest, size: number) =>
  Math.round(((usage.inputTokens ?? 0) * size) / outline.size);
const cachedBy = ({ usage }: SentRequest) => (usage.cacheReadTokens ?? 0) + (usage.cacheCreationTokens ?? 0);

/** The cache miss that the provider reported, or else the one that we `found`. */
export function statedMiss(stated: CacheMiss | undefined, found?: Finding): Finding | undefined {
  if (!stated || stated.tokens < SMALLEST_LOSS) return found;
  // Prefer our location: it names the exact tool or message, while the provider names only the kind.
  const ours = found?.where.startsWith(stated.where) ? found : undefined;
  return miss(
    ours?.where ?? stated.where,
    ours?.detail ?? `the provider says that ${stated.where} changed`,
    stated.tokens,
  );
}

function miss(where: string, detail: string, lostTokens: number): Finding {
  return { kind: 'prompt_cache_miss', where, detail, usageIfFixed: (usage) => withCacheRead(usage, lostTokens) };
}

/** Reports a miss only if the usage confirms it. `systemText` is the new request's system prompt. */
export function inferredMiss(
  now: SentRequest,
  { before, continues, where, common, resent }: Comparison,
  systemText: string,
) {
  const rule = factsOf(before.model).cache ?? (cachedBy(before) > 0 ? USUAL_RULE : undefined);
  // Google omits a count of 0. For other providers, a missing count means 0 only if they reported one before.
  const read = now.usage.cacheReadTokens ?? (now.provider?.startsWith('gcp.') || cachedBy(before) > 0 ? 0 : undefined);
  if (!rule || read === undefined || isCacheUnused(rule, now)) return undefined;
  if (!continues && where !== undefined && where !== 'system' && !areReordered(before, now)) return undefined;
  const stored = rule.onRequest || isCacheUnused(rule, before) ? cachedBy(before) : (before.usage.inputTokens ?? 0);
  const reusable = Math.min(stored, tokensIn(now, common + resent));
  const lost = reusable - read;
  if (reusable < rule.minTokens || lost < SMALLEST_LOSS) return undefined;

  if (where === undefined) {
    const idleSeconds = now.startedAt - before.startedAt;
    if (idleSeconds <= lifetimeOf(rule, before) || read * 2 > reusable) return undefined;
    return miss(
      'expired',
      `the cache expired in the ${Math.round(idleSeconds / 60)} minutes since the last call`,
      lost,
    );
  }
  // Content after the last marker was never cached, so a change there, or one with little after it, causes no miss.
  const untilChange = tokensIn(now, common);
  if (stored - untilChange < SMALLEST_LOSS || tokensIn(now, resent) < SMALLEST_LOSS) return undefined;
  // Each model has its own cache, so this miss was unavoidable and has no wasted cost.
  if (where === 'model')
    return { ...miss(where, 'model changes, and the new one has nothing cached', 0), usageIfFixed: undefined };
  if (where !== 'system') return miss(where, `${where} changes; ${adviceFor(where, now.model)}`, lost);
  const { at, isExact } = placeOfChange(before.system, now.system, systemText);
  const advice = betterPlace(rule, tokensIn(now, systemText.length - at) < SMALLEST_LOSS);
  return miss(where, `system changes ${isExact ? 'at' : 'after'} character ${at}; move what changes ${advice}`, lost);
}

/**
 * A model with automatic caching reports its cache writes, so a count of 0 means that the request turned caching off.
 */
function isCacheUnused({ onRequest, atMessageEnds }: CacheRule, sent: SentRequest): boolean {
  return cachedBy(sent) === 0 && Boolean(onRequest || (atMessageEnds && sent.usage.cacheCreationTokens === 0));
}

/**
 * If the provider looks up only whole blocks or messages, moving text to the end of the system prompt does not help.
 */
function betterPlace({ onRequest, atMessageEnds }: CacheRule, isAtEnd: boolean): string {
  if (onRequest || atMessageEnds) return 'after the cache marker, or into a later message';
  return isAtEnd ? 'into the last message' : 'to the end';
}

function areReordered(...both: SentRequest[]): boolean {
  const [a = [], b = []] = both.map(({ outline }) => outline.tools.map(({ hash }) => hash));
  return a.join() !== b.join() && a.sort().join() === b.sort().join();
}

function lifetimeOf(rule: CacheRule, { usage }: SentRequest): number {
  if (usage.cacheCreation12hTokens) return 12 * HOUR;
  return usage.cacheCreation1hTokens ? HOUR : rule.lifetimeSeconds;
}

function adviceFor(where: string, model: string): string {
  if (where.startsWith('tools')) return 'send the same tools in the same order';
  if (!where.startsWith('messages')) return 'keep it the same within a run';
  return factsOf(model).bindsThinking
    ? 'only add to the history, since this model can refuse a request in which anything before a thinking block has changed'
    : 'only add to the history, or trim it less often';
}

/**
 * `body` is the request as sent. It is undefined in an explicit chain, whose handler may add markers that we cannot
 * see.
 */
export function unusedCacheOf(
  now: SentRequest,
  comparison: Comparison | undefined,
  body: string | undefined,
): Finding | undefined {
  const rule = factsOf(now.model).cache;
  if (!rule || !comparison || body === undefined || cachedBy(now) > 0) return undefined;
  if (!rule.onRequest && !(rule.atMessageEnds && EXPLICIT_MODE.test(body))) return undefined;
  const { before, common, continues } = comparison;
  const tokens = tokensIn(now, common);
  if (tokens < rule.minTokens || now.startedAt - before.startedAt > rule.lifetimeSeconds || MARKER.test(body))
    return undefined;
  now.cacheable = tokens;
  // A cache write costs more than plain input, so the extra cost is subtracted from the saving.
  const written = Math.min(Math.max(0, tokens - (before.cacheable ?? 0)), (now.usage.inputTokens ?? 0) - tokens);
  // If the conversation only grows, a marker that always moves to the last message caches all of it.
  const grows = continues && comparison.where === undefined;
  const { firstIndex, messages } = now.outline;
  const where = grows ? `messages[${firstIndex + messages.length - 1}]` : placeOfMarker(now, common);
  const place = grows ? 'the last message, and move it to the new last message on each turn' : where;
  return {
    kind: 'prompt_cache_unused',
    where,
    detail: `${tokens.toLocaleString('en')} tokens are sent again with no cache marker; put one on ${place}`,
    usageIfFixed: (usage) => ({ ...withCacheRead(usage, tokens), cacheCreationTokens: written }),
  };
}

/** After the tools and system prompt if they are most of the repeated prefix, else on the last repeated message. */
function placeOfMarker({ outline: { tools, system, messages, firstIndex } }: SentRequest, common: number): string {
  const lastWithin = (sections: typeof tools, size: number) => {
    let sum = 0;
    const beyond = sections.findIndex((section) => {
      sum += section.size;
      return sum > size;
    });
    return (beyond < 0 ? sections.length : beyond) - 1;
  };
  const prompt = sizeOf(tools) + sizeOf(system);
  if (common > 2 * prompt) return `messages[${firstIndex + lastWithin(messages, common - prompt)}]`;
  return system.length > 0 && common >= prompt ? 'system' : `tools[${lastWithin(tools, common)}]`;
}
