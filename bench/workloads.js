/* What the apps send and what the provider answers, in OpenAI's chat format. */
const SENTENCE = 'The ferry to the islands leaves at seven, if the wind drops.\nAsk for the "early" fare. ';
const MESSAGES_IN_8_KB = 20;

export const MODEL = 'gpt-4o-mini';
export const INPUT_TOKENS = 2000;
export const OUTPUT_TOKENS = 500;
/** At the list price of gpt-4o-mini: $0.15 and $0.60 for a million tokens. */
export const USD_PER_CALL = 0.0006;
/** The model asks for a tool this many times before it answers. */
export const TOOL_CALLS_PER_RUN = 3;

const REPLY = { id: 'chatcmpl-1', created: 1_700_000_000, model: 'gpt-4o-mini-2024-07-18', service_tier: 'default' };
const USAGE = {
  prompt_tokens: INPUT_TOKENS,
  completion_tokens: OUTPUT_TOKENS,
  total_tokens: INPUT_TOKENS + OUTPUT_TOKENS,
  prompt_tokens_details: { cached_tokens: 0, audio_tokens: 0 },
  completion_tokens_details: { reasoning_tokens: 0, audio_tokens: 0 },
};

export const TOOLS = ['timetable', 'weather', 'fares', 'book', 'cancel'].map((name) => ({
  type: 'function',
  function: {
    name,
    description: SENTENCE,
    parameters: { type: 'object', properties: { port: { type: 'string' } }, required: ['port'] },
  },
}));

export function requestOf(kilobytes) {
  const content = SENTENCE.repeat(5).slice(0, 364);
  const messages = Array.from({ length: (MESSAGES_IN_8_KB * kilobytes) / 8 }, (_, index) => ({
    role: index % 2 ? 'user' : index ? 'assistant' : 'system',
    content,
  }));
  return { model: MODEL, temperature: 0.2, max_tokens: 1000, messages };
}

const completionOf = (message, reason) =>
  JSON.stringify({
    ...REPLY,
    object: 'chat.completion',
    choices: [{ index: 0, message: { role: 'assistant', ...message }, finish_reason: reason }],
    usage: USAGE,
  });

export const ANSWER = completionOf({ content: SENTENCE.repeat(4) }, 'stop');

export function toolCallOf(serial) {
  const id = `call_${String(serial).padStart(24, '0')}`;
  const call = { id, type: 'function', function: { name: 'timetable', arguments: `{"port":"Pier ${serial}"}` } };
  return completionOf({ content: null, tool_calls: [call] }, 'tool_calls');
}

/** The server-sent events of a stream with `chunks` chunks of text. */
export function framesOf(chunks) {
  const frame = (choices, usage = null) =>
    `data: ${JSON.stringify({ ...REPLY, object: 'chat.completion.chunk', choices, usage })}\n\n`;
  const choice = (delta, reason = null) => [{ index: 0, delta, logprobs: null, finish_reason: reason }];
  return [
    ...Array.from({ length: chunks }, (_, index) => frame(choice({ content: ` word${index}` }))),
    frame(choice({}, 'stop')),
    frame([], USAGE),
    'data: [DONE]\n\n',
  ];
}
