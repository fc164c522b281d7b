import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Clock } from '../../core/clock.js';
import type { CacheRule } from '../../core/models/model-facts.js';
import { factsOf } from '../../core/models/table.js';
import { MARKERS, USUAL_RULE } from '../../telemetry/findings/cache-rules.js';
import { requestedModel } from './answer.js';
import type { AnswerReply, RecordedRequest } from './script.js';

/** Where a prefix can end: its hash, its tokens, and whether the request has a marker there. */
interface Prefix {
  key: string;
  tokens: number;
  lifetimeSeconds?: number;
  isMarked: boolean;
}

const CHARACTERS_PER_TOKEN = 4;
/** A provider with automatic caching caches in steps of this many tokens. */
const STEP = 128;
/** From each marker, Anthropic looks back this many blocks for an earlier write. */
const LOOKBACK = 20;
/** Changing one of these invalidates the cached messages, but not the tools or the system prompt. */
const SETTINGS = ['tool_choice', 'toolChoice', 'thinking'];
/** Changing one of these invalidates the whole cache. */
const KEYS = ['prompt_cache_key', 'reasoning', 'reasoning_effort', 'response_format', 'text', 'service_tier'];
const MARKER = new RegExp(`"(?:${MARKERS.join('|')})":\\{([^}]*)`);

const listOf = (value: unknown): unknown[] => (value === undefined || value === null ? [] : [value].flat());
const asBlock = (value: unknown) => (typeof value === 'string' ? { type: 'text', text: value } : value);

interface Blocks {
  blocks: unknown[];
  firstOfTurns: number;
  /** The index of the last block of the system prompt, and of each message. */
  messageEnds: Set<number>;
}

/** The request's blocks in the order of the prefix. A turn's own fields are a block after those of its content. */
function blocksOf({ body }: RecordedRequest): Blocks {
  const tools = listOf(body.tools ?? Object(body.toolConfig).tools);
  const prompt = [...tools, ...listOf(body.system ?? body.instructions ?? body.systemInstruction).map(asBlock)];
  const turns = listOf(body.messages ?? body.input ?? body.contents ?? body.prompt).map((turn) => {
    const {
      content,
      parts = content,
      providerOptions,
      ...rest
    } = typeof turn === 'string' ? { content: turn } : Object(turn);
    const [first = {}, ...others] = listOf(parts).map(asBlock);
    return [{ ...rest, ...Object(first) }, ...others, ...(providerOptions ? [{ providerOptions }] : [])];
  });
  const blocks = [...prompt];
  const messageEnds = new Set(prompt.length > tools.length ? [prompt.length - 1] : []);
  for (const turn of turns) messageEnds.add(blocks.push(...turn) - 1);
  return { blocks, firstOfTurns: prompt.length, messageEnds };
}

function textOf(block: unknown): string {
  const text = JSON.stringify(block, (name, value) =>
    MARKERS.includes(name) || name === 'providerOptions' ? undefined : value,
  );
  return text === '{}' ? '' : text;
}

/** Simulates the prompt cache of each model's provider, and reports the cached tokens in the usage. */
export class PromptCache {
  readonly #clock: Clock;
  readonly #entries = new LRUCache<string, { expiresAt: number; lifetimeSeconds: number }>({
    maxSize: 200_000,
    sizeCalculation: () => 1,
  });

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** A reply that sets its own cached tokens keeps them. If it sets `inputTokens`, the counts are scaled to that. */
  apply(reply: AnswerReply, request: RecordedRequest): AnswerReply {
    const { usage = {} } = reply;
    if (!usage || usage.cacheReadTokens !== undefined || usage.cacheCreationTokens !== undefined) return reply;
    const prompt = blocksOf(request);
    const characters = prompt.blocks.reduce<number>((sum, block) => sum + textOf(block).length, 0);
    if (characters === 0) return reply;
    const { inputTokens = Math.ceil(characters / CHARACTERS_PER_TOKEN) } = usage;
    const rule = factsOf(requestedModel(request)).cache ?? USUAL_RULE;
    const { minTokens, lifetimeSeconds, onRequest, atMessageEnds } = rule;
    const prefixes = prefixesOf(request, prompt, characters / inputTokens, rule).filter(
      ({ tokens }) => tokens >= minTokens,
    );

    const now = this.#clock.now();
    const isNearMarker = (index: number) =>
      prefixes.slice(index, atMessageEnds ? undefined : index + LOOKBACK + 1).some(({ isMarked }) => isMarked);
    const hit = prefixes.findLast(
      ({ key }, index) => (this.#entries.get(key)?.expiresAt ?? 0) > now && isNearMarker(index),
    );
    const marked = prefixes.filter(({ isMarked }) => isMarked);
    for (const { key, lifetimeSeconds: own } of hit ? [hit, ...marked] : marked) {
      const seconds = own ?? this.#entries.get(key)?.lifetimeSeconds ?? lifetimeSeconds;
      this.#entries.set(key, { expiresAt: now + seconds, lifetimeSeconds: seconds });
    }
    const cacheReadTokens = hit?.tokens ?? 0;
    const cacheCreationTokens = onRequest || atMessageEnds ? (marked.at(-1)?.tokens ?? 0) - cacheReadTokens : 0;
    return { ...reply, usage: { ...usage, inputTokens, cacheReadTokens, cacheCreationTokens } };
  }
}

function prefixesOf(
  request: RecordedRequest,
  { blocks, firstOfTurns, messageEnds }: Blocks,
  perToken: number,
  { onRequest, atMessageEnds }: CacheRule,
): Prefix[] {
  const { body } = request;
  const hash = createHash('sha256').update(JSON.stringify([requestedModel(request), KEYS.map((name) => body[name])]));
  const inSteps = !onRequest && !atMessageEnds;
  const { mode, ttl } = Object(body.prompt_cache_options);
  const prefixes: Prefix[] = [];
  const step = Math.ceil(STEP * perToken);
  let length = 0;
  for (const [index, block] of blocks.entries()) {
    if (index === firstOfTurns) hash.update(JSON.stringify(SETTINGS.map((name) => body[name])));
    for (let text = textOf(block); text; ) {
      const piece = inSteps ? text.slice(0, step - (length % step)) : text;
      hash.update(piece);
      length += piece.length;
      text = text.slice(piece.length);
      if (inSteps && length % step === 0)
        prefixes.push({ key: hash.copy().digest('base64'), tokens: (length / step) * STEP, isMarked: true });
    }
    if (inSteps) continue;
    const marker = MARKER.exec(
      JSON.stringify(index === blocks.length - 1 ? [block, { cache_control: body.cache_control }] : block),
    );
    const hours = /(\d+)h/.exec(`${marker?.[1]} ${ttl}`)?.[1];
    const lifetimeSeconds = hours ? Number(hours) * 3600 : undefined;
    prefixes.push({
      key: hash.copy().digest('base64'),
      tokens: Math.floor(length / perToken),
      isMarked: marker !== null || Boolean(atMessageEnds && mode !== 'explicit' && messageEnds.has(index)),
      lifetimeSeconds,
    });
  }
  return prefixes;
}
