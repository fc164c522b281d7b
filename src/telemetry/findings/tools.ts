/* Findings about tools, based on the history in a single request. */
import type { Message, Part } from '../../core/model.js';
import { type Finding, NO_USAGE } from './finding.js';
import { addContent, mix, type Outline } from './outline.js';

/** The calls of one turn, with their results. */
interface Step {
  names: string[];
  hash: number;
}

const LONGEST_CYCLE = 5;
/** A tool that polls may well give the same result a few times. */
const TIMES_FOR_ONE_STEP = 4;
const TIMES_FOR_A_CYCLE = 3;
const MAX_STEPS = 100;

const partsOf = ({ content }: Message): Part[] => (typeof content === 'string' ? [] : content);
const hashOf = (content: Message['content']) => addContent({ hash: 0, size: 0, results: 0 }, content).hash;

/** The steps since the last user message, latest first. The order of calls within a step is ignored. */
function* stepsOf(messages: readonly Message[]): Generator<Step> {
  const results = new Map<string, Message['content'][]>();
  let step: Step = { names: [], hash: 0 };
  for (let index = messages.length - 1; index >= 0; index--) {
    const message = messages[index] as Message;
    const parts = partsOf(message);
    const hasResults = parts.some(({ type }) => type === 'tool_result');
    if (message.role === 'user' && !hasResults) break;
    if (hasResults && step.names.length > 0) {
      yield step;
      step = { names: [], hash: 0 };
    }
    for (const part of parts.toReversed()) {
      if (part.type === 'tool_result') results.set(part.id, [...(results.get(part.id) ?? []), part.content]);
      if (part.type !== 'tool_call') continue;
      const result = hashOf(results.get(part.id)?.shift() ?? '');
      step.names.push(part.name);
      step.hash = (step.hash + mix(hashOf(part.name + JSON.stringify(part.arguments)), result)) >>> 0;
    }
  }
  if (step.names.length > 0) yield step;
}

export function toolLoopIn(messages: readonly Message[]): Finding | undefined {
  const steps: Step[] = [];
  const source = stepsOf(messages);
  // Reads steps lazily, so that a long history with no loop is cheap to check.
  const stepAt = (index: number) => {
    while (steps.length <= index && steps.length < MAX_STEPS) {
      const { done, value } = source.next();
      if (done) break;
      steps.push(value);
    }
    return steps[index];
  };
  for (let length = 1; length <= LONGEST_CYCLE; length++) {
    let repeating = length;
    while (stepAt(repeating) && stepAt(repeating)?.hash === stepAt(repeating - length)?.hash) repeating++;
    const times = Math.floor(repeating / length);
    if (times < (length === 1 ? TIMES_FOR_ONE_STEP : TIMES_FOR_A_CYCLE)) continue;
    const where = [...new Set(steps.slice(0, length).flatMap(({ names }) => names))].sort().join(', ');
    const detail = `called ${where} ${times} times with the same arguments and result`;
    return { kind: 'tool_loop', where, detail, usageIfFixed: NO_USAGE };
  }
  return undefined;
}

const LARGE_TOKENS = 4000;
/** A large result is expected twice: the first call must see it, and the next may still be acting on it. */
const TURNS_OF_USE = 2;

/** A result that is over half of the input, and is sent for the third time or more. */
export function largeResultIn(
  messages: readonly Message[],
  outline: Outline,
  inputTokens: number,
): Finding | undefined {
  const index = outline.messages.findIndex(({ results }) => results * 2 > outline.size);
  if (index < 0) return undefined;
  const at = outline.system.length + index;
  const later = messages.slice(at + 1);
  const turns = later.filter(
    ({ role }, place) => role === 'assistant' && later[place - 1]?.role !== 'assistant',
  ).length;
  const sizeOfResult = (part: Part) => addContent({ hash: 0, size: 0, results: 0 }, [part]).results;
  const result = partsOf(messages[at] as Message).find((part) => sizeOfResult(part) * 2 > outline.size);
  const tokens = result ? Math.round((inputTokens * sizeOfResult(result)) / outline.size) : 0;
  if (result?.type !== 'tool_result' || tokens < LARGE_TOKENS || turns < TURNS_OF_USE) return undefined;

  const call = messages
    .slice(0, at)
    .flatMap(partsOf)
    .findLast((part) => part.type === 'tool_call' && part.id === result.id);
  return {
    kind: 'large_tool_result',
    where: result.name ?? (call?.type === 'tool_call' ? call.name : 'unknown'),
    detail: `${tokens.toLocaleString('en')} tokens, sent ${turns + 1} times; return less, or trim it once it is used`,
    usageIfFixed(usage) {
      const { inputTokens: input = 0, cacheReadTokens: read = 0, cacheCreationTokens: written = 0 } = usage;
      const cacheReadTokens = Math.max(0, read - tokens);
      const cacheCreationTokens = Math.min(written, input - tokens - cacheReadTokens);
      return { ...usage, inputTokens: input - tokens, cacheReadTokens, cacheCreationTokens };
    },
  };
}
