/* OpenAI routes that run a language model but return no chat answer. Their usage has the Responses API's shape. */
import { failureIn } from '../../failure.js';
import type { WireFormat } from '../../format.js';
import { respond } from '../../shared/answer.js';
import { asText, isObject } from '../../shared/json.js';
import { encodeError } from '../openai-common/common.js';
import { reportedIn } from '../openai-responses/response.js';

function task(
  operation: string,
  resultField: string,
  isRequest: (body: Record<string, unknown>) => unknown,
): WireFormat {
  return {
    operation,
    owner: 'openai',
    describe({ body }) {
      const model = asText(body.model);
      if (!model || !isRequest(body)) return undefined;
      return { config: { model }, stream: false, stateful: body.previous_response_id ? true : undefined };
    },
    decodeResponse(body) {
      if (!isObject(body) || !(Array.isArray(body[resultField]) || body.error)) return undefined;
      // A compaction's output repeats the conversation, whose hosted tools have been paid for already.
      const response = respond({ content: null, toolCalls: [] }, reportedIn({ ...body, output: [] }, false));
      const failure = failureIn(body);
      return failure ? { response, failure } : { response };
    },
    encodeError,
  };
}

export const openaiCompaction = task('compact', 'output', (body) => body.input ?? body.previous_response_id);
export const openaiDecisions = task('decision', 'answers', (body) => Array.isArray(body.questions) && body.input);
