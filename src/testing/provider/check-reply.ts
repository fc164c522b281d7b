import {
  invalid,
  knownOptions,
  list,
  nonBlank,
  nonNegative,
  nonNegativeInteger,
  oneOf,
  optional,
  record,
} from '../../core/util/check.js';
import type { AnswerReply, Reply, ScriptedError } from './script.js';

const DELIVERY = ['headers', 'delaySeconds', 'chunkDelaySeconds'] as const;
const ANSWER = ['text', 'reasoning', 'toolCalls', 'usage', 'model', 'finishReason', 'breakStream'] as const;
const USAGE = [
  'inputTokens',
  'outputTokens',
  'cacheReadTokens',
  'cacheCreationTokens',
  'reasoningTokens',
  'audioSeconds',
] as const;

/**
 * Validates a reply, because a mistake in a script would otherwise show up as a confusing response, far from its cause.
 */
export function checkReply(name: string, reply: Reply): Exclude<Reply, string> {
  if (typeof reply === 'string') return { text: reply };
  optional(nonNegative, `${name}.delaySeconds`, record(name, reply).delaySeconds);
  if ('drop' in reply) return knownOptions(name, reply, ['drop', 'delaySeconds']);

  optional(nonNegative, `${name}.chunkDelaySeconds`, reply.chunkDelaySeconds);
  if ('raw' in reply) {
    knownOptions(name, reply, ['raw', ...DELIVERY]);
    list(`${name}.raw.chunks`, knownOptions(`${name}.raw`, reply.raw, ['status', 'headers', 'chunks']).chunks);
    optional(checkStatus, `${name}.raw.status`, reply.raw.status);
  } else if ('error' in reply) {
    checkError(`${name}.error`, knownOptions(name, reply, ['error', ...DELIVERY]).error);
  } else {
    checkAnswer(name, knownOptions(name, reply, [...ANSWER, ...DELIVERY]));
  }
  return reply;
}

function checkAnswer(name: string, reply: AnswerReply): void {
  for (const key of ['text', 'reasoning'] as const) {
    if ([reply[key] ?? []].flat().some((chunk) => typeof chunk !== 'string')) {
      throw invalid(`${name}.${key}`, 'a string or a list of strings', reply[key]);
    }
  }
  for (const [index, call] of list(`${name}.toolCalls`, reply.toolCalls ?? []).entries()) {
    const callName = `${name}.toolCalls[${index}]`;
    nonBlank(`${callName}.name`, knownOptions(callName, call, ['id', 'name', 'arguments']).name);
    record(`${callName}.arguments`, call.arguments ?? {});
  }

  const usage = knownOptions(`${name}.usage`, reply.usage ?? {}, USAGE);
  for (const key of USAGE) optional(nonNegativeInteger, `${name}.usage.${key}`, usage[key]);
  const { inputTokens, outputTokens, cacheReadTokens = 0, cacheCreationTokens = 0, reasoningTokens = 0 } = usage;
  if (inputTokens !== undefined && inputTokens < cacheReadTokens + cacheCreationTokens) {
    throw invalid(`${name}.usage.inputTokens`, 'at least the cached tokens, which it includes', inputTokens);
  }
  if (outputTokens !== undefined && outputTokens < reasoningTokens) {
    throw invalid(`${name}.usage.outputTokens`, 'at least the reasoning tokens, which it includes', outputTokens);
  }

  if (reply.breakStream) {
    const { how, afterChunks, error } = knownOptions(`${name}.breakStream`, reply.breakStream, [
      'afterChunks',
      'how',
      'error',
    ]);
    oneOf(`${name}.breakStream.how`, how, ['cut', 'end', 'hang', 'error']);
    optional(nonNegativeInteger, `${name}.breakStream.afterChunks`, afterChunks);
    if (error) checkError(`${name}.breakStream.error`, error);
  }
}

function checkError(name: string, error: ScriptedError): void {
  checkStatus(`${name}.status`, knownOptions(name, error, ['status', 'message', 'code', 'details']).status);
}

function checkStatus(name: string, status: number): number {
  if (Number.isInteger(status) && status >= 200 && status <= 599) return status;
  throw invalid(name, 'an HTTP status from 200 to 599', status);
}
