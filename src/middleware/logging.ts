import { inspect } from 'node:util';
import type { CallContext, LLMResponse, Outcome, RequestContext, ToolContext } from '../protocol.js';
import {
  type CallInfo,
  callOf,
  check,
  errorMessage,
  errorType,
  ObservingMiddleware,
  printable,
  reportFault,
} from '../protocol.js';

const LEVELS: readonly LogLevel[] = ['trace', 'debug', 'info', 'warn', 'error'];
const PREVIEW_CHARACTERS = 200;

export type LogLevel = 'trace' | 'debug' | 'info' | 'warn' | 'error';

export type FieldLogger = (fields: Record<string, unknown>, line: string) => unknown;

export interface LoggingOptions {
  /** Default: `debug`. */
  level?: LogLevel;
  /** Anything with a method for the level, such as pino or winston. It gets one line of text. Default: `console`. */
  logger?: { [Level in LogLevel]?: (line: string) => unknown } | { [Level in LogLevel]?: FieldLogger };
  /** Passes an object of fields before each line, as pino expects. The line then includes no content. */
  fields?: boolean;
}

/** Logs one line before each call and one after it. The second line includes the start of the answer. */
export class LoggingMiddleware extends ObservingMiddleware {
  readonly name: string = 'logging';

  constructor(options: LoggingOptions = {}) {
    const { level: given = 'debug', logger = console } = check.knownOptions('LoggingMiddleware', options, [
      'level',
      'logger',
      'fields',
    ]);
    const withFields = check.optional(check.flag, 'LoggingMiddleware: fields', options.fields);
    const level = check.oneOf('LoggingMiddleware: level', String(given).toLowerCase() as typeof given, LEVELS);
    check.withMethods('LoggingMiddleware: logger', logger, [level]);
    const log = async (line: string, fields: () => object) =>
      Reflect.apply(logger[level] as FieldLogger, logger, withFields ? [fields(), printable(line)] : [printable(line)]);
    const report = (line: string, fields: () => object) =>
      void log(line, fields).catch((fault) => reportFault('the logger', fault));

    super((ctx) => {
      const call = callOf(ctx);
      const what = call.kind === 'tool' ? `tool ${(ctx as ToolContext).toolName}` : call.kind;
      const prefix = ctx.agentName ? `[${ctx.agentName}] ${what}` : what;
      call.collectOutput();
      report(`${prefix} started${call.kind === 'model' ? `: ${messageCount(ctx)}` : ''}`, () => fieldsOf(ctx));
      return {
        end(outcome) {
          const line = `${prefix} ${withFields ? `ended: ${outcome.status}` : describe(call, outcome)}`;
          report(line, () => fieldsOf(ctx, outcome));
        },
      };
    });
  }
}

/** `trace_id` and `span_id` are OpenTelemetry's names for these ids in logs. */
function fieldsOf(ctx: CallContext, outcome?: Outcome<unknown>): object {
  const call = callOf(ctx);
  const [, trace_id, span_id] = call.traceparent?.split('-') ?? [];
  const answer = call.kind === 'model' && outcome?.status === 'ok' ? (outcome.response as Partial<LLMResponse>) : {};
  const fields = {
    ...call.attributes,
    trace_id,
    span_id,
    operation: call.operation,
    agent: ctx.agentName || undefined,
    tool: call.kind === 'tool' ? (ctx as ToolContext).toolName : undefined,
    model: call.config(ctx)?.model,
    outcome: outcome?.status,
    duration_seconds: outcome?.durationSeconds,
    error_type: outcome?.status === 'error' ? errorType(outcome.error) : undefined,
    status: call.http?.reply?.status,
    finish_reason: answer.finishReason,
    input_tokens: answer.usage?.inputTokens,
    output_tokens: answer.usage?.outputTokens,
    cost_usd: call.costUsd,
    cost_estimated: call.costIsEstimated || undefined,
  };
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
}

function messageCount(ctx: CallContext): string {
  const count = (ctx as RequestContext).messages?.length ?? 0;
  return `${count} ${count === 1 ? 'message' : 'messages'}`;
}

function describe(call: CallInfo, outcome: Outcome<unknown>): string {
  const preview = (value: unknown) => previewOf(call, value);
  const duration = `${outcome.durationSeconds.toFixed(3)} s`;
  if (outcome.status === 'cancelled') return `cancelled after ${duration}`;
  if (outcome.status === 'error') {
    return `failed after ${duration} (${errorType(outcome.error)}): ${preview(errorMessage(outcome.error))}`;
  }
  if (call.kind !== 'model') return `returned in ${duration}: ${preview(outcome.response)}`;

  const { content, toolCalls, usage } = outcome.response as Partial<LLMResponse>;
  const facts = [`answered in ${duration}`];
  if (usage?.inputTokens !== undefined) facts.push(`${usage.inputTokens} input tokens`);
  if (usage?.outputTokens !== undefined) facts.push(`${usage.outputTokens} output tokens`);
  if (toolCalls?.length) facts.push(`calls ${toolCalls.map(({ name }) => name).join(' and ')}`);
  return content ? `${facts.join(', ')}: ${preview(content)}` : facts.join(', ');
}

/** Redacts before truncating, because truncating first could leave part of a secret that no rule matches. */
function previewOf(call: CallInfo, value: unknown): string {
  let text = typeof value === 'string' ? value : inspect(value, { breakLength: Infinity, compact: true });
  try {
    text = call.redact(text);
  } catch (fault) {
    reportFault('redact', fault);
    return '[not shown]';
  }
  const start = [...text.slice(0, PREVIEW_CHARACTERS * 2)].slice(0, PREVIEW_CHARACTERS).join('');
  return start === text ? text : `${start}…`;
}
