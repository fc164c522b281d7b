import type { Usage } from '../../core/model.js';
import { ATTRIBUTE } from '../../telemetry/names.js';
import { isTurn, numberIn, type Span, usageOf } from '../model/span.js';
import { isUnread } from '../model/unread.js';

export interface Repricing {
  readonly model: string;
  /**
   * Returns the span with its tokens priced as that model. Embeddings, images and similar calls keep their own cost.
   */
  reprice(span: Span): Span;
}

export function repricingAs(model: string, price: (usage: Usage) => { usd: number; partial: boolean }): Repricing {
  const reprice = (span: Span): Span => {
    const { input, output } = usageOf(span);
    if (isUnread(span) || !isTurn(span)) return span;
    const { [ATTRIBUTE.cost]: _cost, [ATTRIBUTE.replayedCost]: _replayed, ...attributes } = span.attributes;
    if ((input ?? output) === undefined) return { ...span, attributes };
    const { usd, partial } = price({
      inputTokens: input,
      outputTokens: output,
      cacheReadTokens: numberIn(attributes, ATTRIBUTE.cacheReadTokens),
      cacheCreationTokens: numberIn(attributes, ATTRIBUTE.cacheCreationTokens),
    });
    return { ...span, attributes: { ...attributes, [ATTRIBUTE.cost]: usd, [ATTRIBUTE.costPartial]: partial } };
  };
  return { model, reprice };
}

export const repricingNotes = (model: string): string[] => [
  `The cost as ${model} is an estimate: it prices the same tokens of each chat call at that model's standard rates. ` +
    'That model would count the prompts differently, write other answers and cache by its own rules.',
  'Charges for hosted tools are left out, and other calls, such as embeddings, keep their own cost.',
];
