import { completeAnswer, requestedModel } from '../answer.js';
import { dialectOf } from '../dialects/index.js';
import type { AnswerReply, ErrorReply, RecordedRequest } from '../script.js';
import { anthropic } from './anthropic.js';
import { gemini } from './gemini.js';
import { openaiChat, openaiResponses } from './openai.js';
import { each, type Fields, fields } from './rules.js';

const RULES = [
  [/\/chat\/completions$/, openaiChat],
  [/\/responses$/, openaiResponses],
  [/\/messages$/, anthropic],
  [/:(?:generateContent|streamGenerateContent)$/, gemini],
] as const;

/** Rejects the requests that the real provider would reject. */
export class Strict {
  /** Responses, their items and Anthropic thread messages that a later request may refer to, by id. */
  readonly #issued = new Map<unknown, Fields>();

  refusalOf(request: RecordedRequest): ErrorReply | undefined {
    const [path = ''] = request.path.split('?');
    const rules = RULES.find(([pattern]) => pattern.test(path))?.[1];
    for (const message of rules?.(request.body, requestedModel(request), this.#issued) ?? []) {
      const details = message === 'thread not found' ? { error_code: 'thread_not_found' } : undefined;
      if (message) return { error: { status: message.endsWith('not found') ? 404 : 400, message, details } };
    }
    return undefined;
  }

  /** Remembers the answer's ids and adds its signatures, so that the next request can be checked for them. */
  issue(reply: AnswerReply, request: RecordedRequest): AnswerReply {
    const body = fields(dialectOf(request)?.body(completeAnswer(reply, request), request));
    for (const item of [...(request.body.thread || body.output ? [body] : []), ...each(body.output)])
      this.#issued.set(item.id, item);
    return Object.assign({ isSigned: /gemini-[3-9]/.test(requestedModel(request)) }, reply);
  }
}
