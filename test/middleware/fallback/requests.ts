/* One request in each format: what an app sends, and what a fallback target must get of it. */
import { expect } from 'vitest';
import { MODELS } from './providers.js';

const hi = [{ role: 'user', content: 'Hi' }];
const BASES = {
  'openai-chat': ['/v1/chat/completions', { messages: hi }],
  'openai-responses': ['/v1/responses', { input: 'Hi' }],
  anthropic: ['/v1/messages', { messages: hi, max_tokens: 50 }],
  gemini: [`/v1beta/models/${MODELS.gemini}:generateContent`, { contents: [{ parts: [{ text: 'Hi' }] }] }],
};

/** Posts the format's smallest request, with these changes. */
export async function send(fetch, url, format, changes, model = MODELS[format]) {
  const [path, base] = BASES[format];
  const body = JSON.stringify({ ...(format !== 'gemini' && { model }), ...base, ...changes });
  const response = await fetch(url + path.replace(MODELS.gemini, model), { method: 'POST', body });
  return { status: response.status, body: await response[changes.stream ? 'text' : 'json']() };
}

const [png, pdf] = ['iVBORw0KGgo=', 'JVBERi0xLjQ='];
const [pngUrl, pdfUrl] = [`data:image/png;base64,${png}`, `data:application/pdf;base64,${pdf}`];
const schema = { type: 'object', properties: { city: { type: 'string' } }, required: ['city'] };
const openApi = { type: 'OBJECT', properties: { city: { type: 'STRING' } }, required: ['city'] };
const [name, description] = ['weather', 'The sky'];
const CITIES = ['Oslo', 'Rome'];
const forCities = (make) => CITIES.map((city) => make(`call_${city}`, { city }, `rain in ${city}`));

const FORMATS = (output) => ({
  'openai-chat': {
    messages: [
      { role: 'system', content: 'Be brief.' },
      {
        role: 'user',
        content: [
          { type: 'text', text: 'Where?' },
          { type: 'image_url', image_url: { url: pngUrl } },
          { type: 'file', file: { file_data: pdfUrl } },
        ],
      },
      {
        role: 'assistant',
        tool_calls: forCities((_, args) => ({ type: 'function', function: { name, arguments: JSON.stringify(args) } })),
      },
      ...forCities((_, __, result) => ({ role: 'tool', content: output(result) })),
    ],
    tools: [{ type: 'function', function: { name, description, parameters: schema } }],
    tool_choice: { type: 'function', function: { name } },
    response_format: { type: 'json_schema', json_schema: { schema } },
    max_completion_tokens: 50,
  },
  'openai-responses': {
    instructions: 'Be brief.',
    input: [
      {
        role: 'user',
        content: [
          { type: 'input_text', text: 'Where?' },
          { type: 'input_image', image_url: pngUrl },
          { type: 'input_file', file_data: pdfUrl },
        ],
      },
      ...forCities((_, args) => ({ type: 'function_call', name, arguments: JSON.stringify(args) })),
      ...forCities((_, __, result) => ({ type: 'function_call_output', output: output(result) })),
    ],
    tools: [{ type: 'function', name, description, parameters: schema, strict: false }],
    tool_choice: { type: 'function', name },
    text: { format: { type: 'json_schema', schema } },
    max_output_tokens: 50,
  },
  anthropic: {
    system: 'Be brief.',
    messages: [
      {
        role: 'user',
        content: [
          { type: 'text', text: 'Where?' },
          { type: 'image', source: { type: 'base64', media_type: 'image/png', data: png } },
          { type: 'document', source: { type: 'base64', media_type: 'application/pdf', data: pdf } },
        ],
      },
      { role: 'assistant', content: forCities((_, input) => ({ type: 'tool_use', name, input })) },
      { role: 'user', content: forCities((_, __, result) => ({ type: 'tool_result', content: output(result) })) },
    ],
    tools: [{ name, description, input_schema: schema }],
    tool_choice: { type: 'tool', name },
    output_config: { format: { type: 'json_schema', schema } },
    max_tokens: 50,
  },
  gemini: {
    systemInstruction: { parts: [{ text: 'Be brief.' }] },
    contents: [
      {
        role: 'user',
        parts: [
          { text: 'Where?' },
          { inlineData: { mimeType: 'image/png', data: png } },
          { inlineData: { mimeType: 'application/pdf', data: pdf } },
        ],
      },
      { role: 'model', parts: forCities((_, args) => ({ functionCall: { name, args } })) },
      {
        role: 'user',
        parts: forCities((_, __, result) => ({ functionResponse: { name, response: { output: output(result) } } })),
      },
    ],
    tools: [{ functionDeclarations: [{ name, description, parametersJsonSchema: schema }] }],
    toolConfig: { functionCallingConfig: { mode: 'ANY', allowedFunctionNames: [name] } },
    generationConfig: { maxOutputTokens: 50, responseMimeType: 'application/json', responseJsonSchema: schema },
  },
});

export const MEANING = FORMATS((result) => expect.stringContaining(result));
MEANING['openai-chat'].max_tokens = 50;
delete MEANING['openai-chat'].max_completion_tokens;

/** The same, with ids, and with what only the first provider may get. */
export const REQUESTS = FORMATS((result) => result);
const { 'openai-chat': chat, 'openai-responses': responses, anthropic, gemini } = REQUESTS;
for (const [index, city] of CITIES.entries()) {
  const id = `call.with|odd-signs:${city.repeat(20)}`;
  chat.messages[2].tool_calls[index].id = chat.messages[3 + index].tool_call_id = id;
  responses.input[1 + index].call_id = responses.input[3 + index].call_id = id;
  anthropic.messages[1].content[index].id = anthropic.messages[2].content[index].tool_use_id = id;
}
const thought = 'A private thought';
chat.messages[2].reasoning_content = thought;
responses.input.splice(1, 0, {
  type: 'reasoning',
  id: 'rs_1',
  summary: [{ type: 'summary_text', text: thought }],
  encrypted_content: 'foreign',
});
anthropic.messages[1].content.unshift({ type: 'thinking', thinking: thought, signature: 'foreign' });
anthropic.messages[0].content[0].cache_control = { type: 'ephemeral' };
gemini.contents[1].parts[0].thoughtSignature = 'foreign';
gemini.contents[1].parts.unshift({ text: thought, thought: true });
gemini.tools[0].functionDeclarations[0] = { name, description, parameters: openApi };
