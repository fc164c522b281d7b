// Ordinary use of three SDKs. This file does not use spanchain.
import Anthropic from '@anthropic-ai/sdk';
import { GoogleGenAI } from '@google/genai';
import OpenAI from 'openai';

const apiKey = 'scripted';

export function openai(url) {
  const { completions } = new OpenAI({ apiKey, baseURL: `${url}/v1` }).chat;
  const params = (content) => ({ model: 'gpt-4o-mini', messages: [{ role: 'user', content }] });
  return {
    ask: async (question) => (await completions.create(params(question))).choices[0].message.content,
    stream: (question) =>
      completions.stream({ ...params(question), stream_options: { include_usage: true } }).finalContent(),
  };
}

export function anthropic(url) {
  const { messages } = new Anthropic({ apiKey, baseURL: url });
  const params = (content) => ({ model: 'claude-haiku-4-5', max_tokens: 1024, messages: [{ role: 'user', content }] });
  return {
    ask: async (question) => (await messages.create(params(question))).content[0].text,
    stream: (question) => messages.stream(params(question)).finalText(),
  };
}

export function gemini(url) {
  const { models } = new GoogleGenAI({ apiKey, vertexai: false, httpOptions: { baseUrl: url } });
  const params = (contents) => ({ model: 'gemini-2.5-flash', contents });
  return {
    ask: async (question) => (await models.generateContent(params(question))).text,
    async stream(question) {
      let text = '';
      for await (const chunk of await models.generateContentStream(params(question))) text += chunk.text ?? '';
      return text;
    },
  };
}
