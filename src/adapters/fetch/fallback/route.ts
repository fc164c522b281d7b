/* Builds the request for a fallback target, or explains why it cannot. */
import type { FallbackTarget, Refusal, Route } from '../../../call/adapter.js';
import { copyContext } from '../../../call/protocol/context.js';
import { warnOnce } from '../../../core/diagnostics.js';
import { factsOf } from '../../../core/models/table.js';
import type { CallContext, RequestContext } from '../../../core/types.js';
import { serverOf } from '../../../core/util/server.js';
import type { ChatCodec } from '../../../wire/format.js';
import { type ChatFormat, Untranslatable } from '../../../wire/translate/plain.js';
import { readRequest } from '../../../wire/translate/read.js';
import { fitToModel } from '../../../wire/translate/same-provider.js';
import { WIRE_FORMATS, writeRequest } from '../../../wire/translate/write.js';
import { threadIsLost } from '../../sdks/anthropic/threads.js';
import { ModelRequest } from '../request/request.js';
import { wrappingOf } from '../wrapping.js';
import { withoutCredentialFields } from './credential.js';
import { type FetchedCall, translatorOf } from './translator.js';

type OtherProvider = Extract<FallbackTarget, { format: string }>;

const NEEDS_STORE_OFF =
  'a call could not fall back, since it refers to output that only OpenAI has. With the AI SDK, set ' +
  'providerOptions: { openai: { store: false } }.';

export function route(fetched: FetchedCall, ctx: CallContext, target: FallbackTarget): Route | Refusal {
  const request = fetched.request(ctx);
  if (!request.isJson) return { refusal: 'format' };
  const { chat } = request.endpoint.format;
  const from = (Object.keys(WIRE_FORMATS) as ChatFormat[]).find((name) => WIRE_FORMATS[name].chat === chat);
  try {
    if (!target.format) return toModel(fetched, ctx as RequestContext, from, target.model);
    return from ? toProvider(fetched, request, from, target) : { refusal: 'format' };
  } catch (error) {
    if (!(error instanceof Untranslatable)) throw error;
    if (error.reason === 'item_reference') warnOnce(route, NEEDS_STORE_OFF);
    return { refusal: error.reason, resend: error.reason === 'thread' ? threadIsLost(request) : undefined };
  }
}

function translate(request: ModelRequest, from: ChatFormat, target: OtherProvider) {
  const chat = request.endpoint.format.chat as ChatCodec;
  const plain = readRequest(from, chat.decodeMessages(request.body), chat.decodeConfig(request));
  const translation = writeRequest(plain, target, request.facts.stream);
  return { translation, dropped: [...plain.dropped] };
}

function toProvider(
  fetched: FetchedCall,
  request: ModelRequest,
  from: ChatFormat,
  target: OtherProvider,
): Route | Refusal {
  const { translation, dropped } = translate(request, from, target);
  const { url } = translation;
  const endpoint = {
    url,
    format: WIRE_FORMATS[target.format],
    provider: fetched.plan.providerAt(url),
    server: serverOf(url),
    hasOwnCredential: true,
  };
  const headers = new Headers({ 'content-type': 'application/json', ...translation.headers });
  for (const [name, value] of Object.entries(target.headers ?? {})) headers.set(name, value);
  const body = JSON.stringify(translation.body);
  const sent = ModelRequest.recognise(endpoint, [url.href, { method: 'POST', headers, body }], body);
  if (!sent) return { refusal: 'empty_request' };
  // Not the app's fetch, which may add the first provider's credentials.
  const fetch = target.fetch ?? wrappingOf(globalThis.fetch)?.fetch ?? globalThis.fetch;
  return {
    dropped,
    ...fetched.routeTo(sent, fetch),
    translator: translatorOf(fetched, from, translation, sent),
    allowedConfig: (config) => withoutCredentialFields(sent, config),
  };
}

function toModel(
  fetched: FetchedCall,
  ctx: RequestContext,
  from: ChatFormat | undefined,
  model: string,
): Route | Refusal {
  const { messages, config = {} } = ctx;
  const dropped = new Set<string>();
  const fitted = fitToModel(from, { messages, config }, model, dropped);
  // If only one of the two Gemini models signs its calls, both the history and the answer need rewriting.
  if (
    from === 'gemini' &&
    config.tools?.length &&
    factsOf(model).signsCalls !== factsOf(config.model ?? '').signsCalls
  ) {
    const moved = fetched.request(copyContext(ctx, { config: fitted }));
    const { translation, dropped: more } = translate(moved, from, {
      format: from,
      model,
      baseUrl: moved.url.href,
      apiKey: '',
    });
    const sent = moved.edited({ body: translation.body });
    const translator = translatorOf(fetched, from, translation, sent);
    return { dropped: [...dropped, ...more], ...fetched.routeTo(sent), translator };
  }
  return { dropped: [...dropped], adapter: fetched, contextOf: (given) => copyContext(given, { config: fitted }) };
}
