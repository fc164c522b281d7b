/* Model calls with content, in the attributes and shapes of the GenAI conventions. */
import { agent, chat, tool } from '../../runs/files.js';

const partsOf = (parts) => parts.map((part) => (typeof part === 'string' ? { type: 'text', content: part } : part));
const speaker =
  (role) =>
  (...parts) => ({ role, parts: partsOf(parts) });

export const [system, user, assistant, results] = ['system', 'user', 'assistant', 'tool'].map(speaker);
export const call = (id, name, given) => ({ type: 'tool_call', id, name, arguments: given });
export const result = (id, response, more = {}) => ({ type: 'tool_call_response', id, response, ...more });

export const turn = (input, answer, { tools, attributes, ...more } = {}) =>
  chat({
    ...more,
    attributes: {
      'gen_ai.input.messages': input,
      'gen_ai.output.messages': answer && [answer],
      'gen_ai.tool.definitions': tools,
      ...attributes,
    },
  });

export const filler = (lines) =>
  Array.from({ length: lines }, (_, at) => `Line ${at} of the policy says little.`).join('\n');

/** An agent that looks up one order in each turn. The options are functions of the turn's index. */
export function orders(
  count,
  { prompt = () => 'Be brief.', found = (at) => `shipped ${at}`, more = () => ({}), ids = 'c' } = {},
) {
  const history = [user('Where are my orders?')];
  const spans = Array.from({ length: count }, (_, at) => {
    const answer = assistant(call(ids + at, 'find_order', { order: at }));
    const asked = turn([system(prompt(at)), ...history], answer, { input: 100 * (at + 1), ...more(at) });
    history.push(answer, results(result(ids + at, found(at))));
    return [asked, tool('find_order')];
  });
  return agent('Support', spans.flat());
}
