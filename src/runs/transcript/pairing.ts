import type { Message, Part, Turn } from './types.js';

/**
 * The call that the result at `turn.input[index].parts[partIndex]` answers. It is the nearest one before it with the same id.
 * Results that have no id are paired by name and order. If the provider keeps the history, the call is in the previous answer.
 */
export function findCall(turn: Pick<Turn, 'input' | 'previous'>, index: number, partIndex: number): Part | undefined {
  const { input, previous } = turn;
  const result = input[index]?.parts[partIndex];
  if (result?.type !== 'result') return undefined;
  const fits = (part: Part) => (result.id ? part.id === result.id : !result.name || part.name === result.name);
  let earlierResults = 0;
  const calls: Part[] = [];
  for (let at = index; at >= 0; at--) {
    const { parts, role } = input[at] as Message;
    if (calls.length > 0 && role !== 'assistant') break;
    const fitting = (at === index ? parts.slice(0, partIndex) : parts).filter(fits);
    if (calls.length === 0) earlierResults += fitting.filter(({ type }) => type === 'result').length;
    calls.unshift(...fitting.filter(({ type }) => type === 'call'));
  }
  if (calls.length === 0)
    calls.push(...(previous?.output[0]?.parts ?? []).filter((part) => part.type === 'call' && fits(part)));
  return calls[earlierResults] ?? calls.at(-1);
}
