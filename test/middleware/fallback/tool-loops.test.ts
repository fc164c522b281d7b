import Anthropic from '@anthropic-ai/sdk';
import { betaTool } from '@anthropic-ai/sdk/helpers/beta/json-schema';
import { GoogleGenAI } from '@google/genai';
import OpenAI from 'openai';
import { captureTelemetry } from 'spanchain/testing';
import { describe, expect, test } from 'vitest';
import { toArray } from '../../support/calls.js';
import { downOn, MODELS, PAIRS, traveller, twoProviders } from './providers.js';

const apiKey = 'first-key';
const [system, question, name, description] = ['Be brief.', 'Weather?', 'weather', 'The sky'];
const parameters = { type: 'object', properties: { city: { type: 'string' } }, required: ['city'] };

/** Each SDK's own way to run tools until there is an answer. */
const LOOPS = {
  'openai-chat': ({ first, fetch }, model, stream, run) =>
    new OpenAI({ apiKey, baseURL: first.openaiUrl, fetch }).chat.completions
      .runTools({
        model,
        stream,
        ...(stream && { stream_options: { include_usage: true } }),
        messages: [
          { role: 'system', content: system },
          { role: 'user', content: question },
        ],
        tools: [{ type: 'function', function: { name, description, parameters, parse: JSON.parse, function: run } }],
      })
      .finalContent(),

  async 'openai-responses'({ first, fetch }, model, stream, run) {
    const { responses } = new OpenAI({ apiKey, baseURL: first.openaiUrl, fetch });
    const input = [{ role: 'user', content: question }];
    const params = { model, instructions: system, input, tools: [{ type: 'function', name, description, parameters }] };
    for (;;) {
      const { output, output_text } = await (stream
        ? responses.stream(params).finalResponse()
        : responses.parse(params));
      const calls = output.filter(({ type }) => type === 'function_call');
      if (calls.length === 0) return output_text;
      input.push(...output);
      for (const { call_id, arguments: args } of calls) {
        input.push({ type: 'function_call_output', call_id, output: run(JSON.parse(args)) });
      }
    }
  },

  async anthropic({ first, fetch }, model, stream, run) {
    const { content } = await new Anthropic({ apiKey, baseURL: first.url, fetch }).beta.messages.toolRunner({
      model,
      stream,
      system,
      max_tokens: 500,
      messages: [{ role: 'user', content: question }],
      tools: [betaTool({ name, description, inputSchema: parameters, run })],
    });
    return content.at(-1).text;
  },

  async gemini({ first, fetch }, model, stream, run) {
    const tool = {
      tool: async () => ({ functionDeclarations: [{ name, description, parameters }] }),
      callTool: async (calls) =>
        calls.map(({ id, args }) => ({ functionResponse: { id, name, response: { output: run(args) } } })),
    };
    const { models } = new GoogleGenAI({ apiKey, httpOptions: { baseUrl: first.url, fetch } });
    const params = { model, contents: question, config: { systemInstruction: system, tools: [tool] } };
    const chunks = stream
      ? await toArray(models.generateContentStream(params))
      : [await models.generateContent(params)];
    const parts = chunks.flatMap(({ candidates }) => candidates[0].content.parts);
    const last = parts.slice(parts.findLastIndex((part) => part.functionResponse) + 1);
    return last.map(({ text = '', thought }) => (thought ? '' : text)).join('');
  },
};

describe.each(PAIRS)('an app on %s, with a fallback target on %s', (from, to) => {
  describe.each(['plain', 'streamed'])('%s', (shape) => {
    test.each([[[0, 1, 2]], [[1]], [[0, 2]]])('completes a tool loop with an outage on the turns %j', async (turns) => {
      const providers = await twoProviders(to, downOn(turns), traveller);
      const cities = [];
      const run = ({ city }) => cities.push(city) && `rain in ${city}`;
      let answer;
      const telemetry = await captureTelemetry(async () => {
        answer = await LOOPS[from](providers, MODELS[from], shape === 'streamed', run);
      });

      expect(answer).toBe('Rain everywhere.');
      expect(cities).toEqual(['Oslo', 'Bergen', 'Rome']);
      // Anthropic's runner keeps a thread at the provider, and sends a turn again if that is lost.
      if (from !== 'anthropic') expect(providers.first.requests).toHaveLength(3);
      expect(providers.target.requests).toHaveLength(turns.length);
      for (const { text } of providers.target.requests)
        expect(text).toMatch(/(?=.*Be brief\.)(?=.*Weather\?)(?=.*The sky)/);
      const answeredBy = telemetry.spans.flatMap(({ attributes }) => attributes['gen_ai.response.model'] ?? []);
      expect(answeredBy).toEqual([0, 1, 2].map((turn) => MODELS[turns.includes(turn) ? to : from]));
      expect(telemetry.metrics.values('spanchain.tokens', { 'gen_ai.token.type': 'input' })).toEqual([40, 40, 40]);
    });
  });
});
