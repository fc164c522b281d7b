import type { Billing, LLMResponse } from '../../core/model.js';
import type { Header } from '../format.js';

/** LiteLLM reports the cost in a header. It reports 0 for a model that it has no price for, so 0 is ignored. */
export function addGatewayBill({ metadata }: LLMResponse, header: Header): void {
  const usd = Number(header('x-litellm-response-cost'));
  if (usd > 0 && Number.isFinite(usd)) metadata.billing = { usd, ...(metadata.billing as Billing | undefined) };
}
