/** What Bedrock's Converse and invoke have in common: the model in the URL, and their errors. */
import type { Billing, LLMResponse } from '../../../core/model.js';
import { readEmbeddedFailure } from '../../failure.js';
import type { Failure, Frame, Header, ResponseSummary, WireFormat } from '../../format.js';
import { asObject, asText, defined } from '../../shared/json.js';
import { isException } from './event-stream.js';

const MODEL = /(?<=\/model\/).+(?=\/[\w-]+$)/;

/** The id of a model or of a profile, or an ARN. */
export function modelIn({ pathname }: URL): string {
  const segment = MODEL.exec(pathname)?.[0] ?? '';
  return new URLSearchParams(`id=${segment}`).get('id') as string;
}

export function urlWithModel(url: URL, model: string | undefined): URL {
  if (!model || model === modelIn(url)) return url;
  const changed = new URL(url);
  changed.pathname = url.pathname.replace(MODEL, () => encodeURIComponent(model));
  return changed;
}

export const streams = ({ pathname }: URL) => pathname.endsWith('-stream');

/** The HTTP status to assume for an exception that arrives inside a 200 response. */
const STATUSES: Record<string, number> = {
  ValidationException: 400,
  ModelTimeoutException: 408,
  ModelStreamErrorException: 424,
  ThrottlingException: 429,
  InternalServerException: 500,
  CorruptMessageException: 502,
  ServiceUnavailableException: 503,
};

export function failureInFrame({ event, data }: Frame): Failure | undefined {
  if (!isException(event)) return undefined;
  const code = event.charAt(0).toUpperCase() + event.slice(1);
  const { message, Message } = asObject(data);
  const failure = readEmbeddedFailure({ message: message ?? Message, code, status_code: STATUSES[code] });
  // AWS says to retry this exception, whatever its status.
  return code === 'ModelStreamErrorException' ? { ...failure, retryable: true } : failure;
}

/** Adds the facts that every invoke reports: the service tier, the latency mode, and guardrail interventions. */
export function withInvokeFacts(response: LLMResponse, body: unknown, header: Header | undefined): LLMResponse {
  const { metadata } = response;
  const serviceTier = header?.('x-amzn-bedrock-service-tier');
  if (serviceTier) metadata.serviceTier = serviceTier;
  if (header?.('x-amzn-bedrock-performanceconfig-latency') === 'optimized') metadata.billing = { unlisted: 'mode' };
  return isIntervened(body) ? { ...response, finishReason: 'content_filter' } : response;
}

/**
 * Moves the response's model name to `billing`. It lacks the region, which affects the price, so the request's name is
 * preferred.
 */
export function withModelInBilling<Summary extends ResponseSummary>({
  model,
  ...summary
}: Summary): Omit<Summary, 'model'> {
  const metadata: ResponseSummary['metadata'] = summary.metadata;
  if (model) metadata.billing = { ...(metadata.billing as Billing | undefined), model };
  return summary;
}

export const isIntervened = (body: unknown) => asObject(body)['amazon-bedrock-guardrailAction'] === 'INTERVENED';

export const BEDROCK = {
  owner: 'aws.bedrock',
  decodeError(body, header) {
    const { __type, Message } = asObject(body);
    // The name may have a namespace before it, and a URL after it.
    const code = /(\w+)(?::|$)/.exec(header('x-amzn-errortype') ?? asText(__type) ?? '')?.[1];
    return defined({ code, message: asText(Message) });
  },
  encodeError: (message, _status, code) => ({ message, __type: code }),
} satisfies Partial<WireFormat>;
