import type { OutputEvent } from '../../../core/model.js';
import type { JsonObject, WireFormat } from '../../format.js';
import { asText } from '../../shared/json.js';
import { readSettings, type SettingNames } from '../../shared/settings.js';
import { openaiChat } from '../openai-chat/index.js';
import { ChoicesReader, decodeChoices } from '../openai-common/choices.js';
import { encodeError, hasOnlyOutput, modelOf, SAMPLING, usageOption } from '../openai-common/common.js';

const NAMES: SettingNames = [...SAMPLING, ['maxTokens', 'max_tokens']];

class CompletionReader extends ChoicesReader {
  protected eventsOf(choice: JsonObject): OutputEvent[] {
    const text = asText(choice.text);
    return text ? [{ type: 'text', text }] : [];
  }

  protected hasOutput(choice: JsonObject): boolean {
    return asText(choice.text) !== undefined;
  }
}

export const openaiCompletions: WireFormat = {
  operation: 'text_completion',
  owner: 'openai',
  describe(request) {
    const { body } = request;
    const model = modelOf(request);
    if (!model || !(typeof body.prompt === 'string' || Array.isArray(body.prompt))) return undefined;
    return { config: { ...readSettings(body, NAMES), model }, stream: body.stream === true };
  },
  decodeResponse: (body) =>
    decodeChoices(body, ({ text }) => ({ content: typeof text === 'string' ? text : null, toolCalls: [] })),
  stream: {
    isPlainOutput: (data) => data.includes('"text"') && hasOnlyOutput(data),
    createReader: () => new CompletionReader(),
    usageOption,
  },
  encodeError,
};

/** Mistral's fill-in-the-middle has a completion request and a chat response. */
export const mistralInfill: WireFormat = {
  ...openaiCompletions,
  owner: 'mistral_ai',
  decodeResponse: openaiChat.decodeResponse,
  stream: openaiChat.stream,
};
