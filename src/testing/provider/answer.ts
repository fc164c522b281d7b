import type { AnswerReply, RecordedRequest, ScriptedToolCall, ScriptedUsage } from './script.js';

/** A scripted success with its defaults filled in. */
export interface CompletedAnswer {
  /** Makes ids unique, and the same in every run. */
  serial: number;
  model: string;
  reasoning: string[];
  text: string[];
  toolCalls: Required<ScriptedToolCall>[];
  finishReason: string;
  /** The first tool call carries a signature, as Gemini's do from version 3. */
  isSigned: boolean;
  usage: Required<ScriptedUsage> | undefined;
}

/** Fixed, so that equal scripts give equal bytes. */
export const CREATED_SECONDS = 1_767_225_600;

export function completeAnswer(reply: AnswerReply & { isSigned?: boolean }, request: RecordedRequest): CompletedAnswer {
  const serial = request.index + 1;
  const reasoning = [reply.reasoning ?? []].flat();
  const text = [reply.text ?? []].flat();
  const toolCalls = (reply.toolCalls ?? []).map((call, index) => ({
    id: call.id ?? `call_${serial}_${index + 1}`,
    name: call.name,
    arguments: call.arguments ?? {},
  }));
  const output = [...reasoning, ...text, ...toolCalls.map((call) => JSON.stringify(call.arguments))].join('');
  return {
    serial,
    model: reply.model ?? requestedModel(request),
    reasoning,
    text,
    toolCalls,
    finishReason: reply.finishReason ?? (toolCalls.length > 0 ? 'tool_calls' : 'stop'),
    isSigned: reply.isSigned ?? false,
    usage: reply.usage === null ? undefined : completeUsage(reply.usage ?? {}, request.text, output),
  };
}

/** Gemini, Azure and Bedrock name the model in the path, and the AI SDK's gateway in a header. */
export function requestedModel({ body, path, headers }: RecordedRequest): string {
  const named = body.model ?? headers['ai-language-model-id'] ?? headers['ai-model-id'];
  if (typeof named === 'string') return named;
  const [, onBedrock] = /\/model\/(.+)\/[\w-]+$/.exec(path) ?? [];
  return onBedrock
    ? decodeURIComponent(onBedrock)
    : (/\/(?:models|deployments)\/([^/:]+)/.exec(path)?.[1] ?? 'scripted');
}

function completeUsage(usage: ScriptedUsage, input: string, output: string): Required<ScriptedUsage> {
  const {
    cacheReadTokens = 0,
    cacheCreationTokens = 0,
    reasoningTokens = 0,
    audioSeconds = 1,
    inputTokens = cacheReadTokens + cacheCreationTokens + Math.ceil(input.length / 4),
    outputTokens = reasoningTokens + Math.ceil(output.length / 4),
  } = usage;
  return { inputTokens, outputTokens, cacheReadTokens, cacheCreationTokens, reasoningTokens, audioSeconds };
}
