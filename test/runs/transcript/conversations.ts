/* Builds the spans of conversations, with their content as a saved run keeps it. */
import { traceOf } from '../../../src/runs/model/trace.js';
import { turnsOf } from '../../../src/runs/transcript/turns.js';

const saying = (role) => (content) => ({ role, parts: [{ type: 'text', content }] });
export const [system, user, assistant] = ['system', 'user', 'assistant'].map(saying);
export const call = (id, name, input = {}) => ({
  role: 'assistant',
  parts: [{ type: 'tool_call', id, name, arguments: input }],
});
export const result = (id, response, more = {}) => ({
  role: 'tool',
  parts: [{ type: 'tool_call_response', id, response, ...more }],
});

let count = 0;
const texts = new WeakMap();
const textOf = (item) => {
  if (typeof item !== 'object') return item;
  if (!texts.has(item)) texts.set(item, JSON.stringify(item));
  return texts.get(item);
};

/** Each span starts after the one before has ended. */
export const spanWith = (attributes, more = {}) => ({
  ...{ traceId: 'a', spanId: `${++count}`, name: 'chat', start: count, end: count + 0.5, failed: false, events: [] },
  attributes: { 'gen_ai.operation.name': 'chat', ...attributes },
  ...more,
});

/** An item is a message, its JSON text, or undefined if the file has lost it. */
export const turn = (input, answer?, { tools = [], attributes = {}, ...more } = {}) =>
  spanWith(attributes, {
    content: { input: input.map(textOf), output: answer ? [textOf(answer)] : [], tools: tools.map(textOf) },
    ...more,
  });

export const agentRun = (name, more = {}) =>
  spanWith({ 'gen_ai.operation.name': 'invoke_agent', 'gen_ai.agent.name': name }, more);

function tracesOf(spans) {
  const traces = new Map();
  for (const span of spans) traces.get(span.traceId)?.push(span) ?? traces.set(span.traceId, [span]);
  return [...traces.values()].map(traceOf);
}

export const turnsIn = (...spans) => turnsOf(tracesOf(spans));
