/*
 * What a chat format must say about itself to take part in a fallback. Each format has its rules in
 * `formats/<name>/translation.ts`. Its `index.ts` does not import them, so they load only at the first fallback.
 */
import type { LLMConfig, Message, Part, ToolDefinition } from '../../core/model.js';
import type { RequestRules } from '../../core/models/model-facts.js';
import type { JsonObject, WireFormat } from '../format.js';
import type { Intent, PlainRequest, PlainTool } from './plain.js';

/** Any method may throw `Untranslatable`. */
export interface TranslationRules {
  wireFormat: WireFormat;
  source: SourceRules;
  target: TargetRules;
  sameProvider: SameProviderRules;
  /** For a format that matches tool calls by order, the id of the call at this position. */
  callIdAt?(position: number): string;
}

/** How to read the app's request. Its `fields` are those that have no neutral name. */
export interface SourceRules {
  /** The fields that hold further settings, which are read as if they were at the top. */
  groups?: string[];
  /** Fields that cannot be dropped without changing the request's meaning. A request that has one is not translated. */
  essential: string[];
  /**
   * The fields that `intent` reads, and those that do not affect the answer. Any other field is reported as dropped.
   */
  handled: string[];
  /** Throws for a value that cannot be translated, in a field whose other values can be. */
  check?(fields: JsonObject): void;
  /** What the fields say about tools and JSON output. */
  intent(fields: JsonObject): Intent;
  /** Converts a part's `providerData` into neutral parts. A part that is still of type `other` is untranslatable. */
  parts?(part: Part): Part[];
  /** A tool's parameters as JSON Schema, where the format has another dialect too. */
  toolSchema?(tool: ToolDefinition): JsonObject;
  /** Consecutive assistant messages are chunks of one answer. */
  splitsAnswers?: boolean;
  /** The key that pairs a tool call with its result. Default: the id. */
  pairingKey?(call: { id: string; name?: string }): string;
}

interface Writing {
  plain: PlainRequest;
  rules: RequestRules;
  config: LLMConfig;
  stream: boolean;
  url: URL;
}

/** How to write the request for a fallback target. */
export interface TargetRules {
  /** The path to append to the base URL, as that provider's SDK defines the base URL. */
  path(model: string, stream: boolean): string;
  headers(apiKey: string): Record<string, string>;
  /** The path asks for a stream, so the body has no `stream` field. */
  streamsByPath?: boolean;
  /** The neutral settings that the format has no field for. */
  lacks: (keyof LLMConfig)[];
  maxStopSequences: number;
  toolName: RegExp;
  tool(tool: PlainTool, plain: PlainRequest): ToolDefinition;
  /** The request's fields that have no neutral name. It may change `config`. */
  fields(writing: Writing): JsonObject;
  /** For a format that needs a prompt to produce JSON without a schema: returns the message that carries `text`. */
  jsonInstruction?(text: string, plain: PlainRequest): Message;
  /** Whether a final assistant turn means the same here as it did in the app's format. */
  takesPrefill(plain: PlainRequest, rules: RequestRules): boolean;
  takesMedia(mimeType: string, form: 'blob' | 'uri'): boolean;
  /** If false, the media in a tool result are sent after it in a user message. */
  takesMediaInResults: boolean;
  /** Rewrites the text of a tool's result that the format would misread. */
  resultText?(text: string): string;
  /** A turn that is all text keeps its parts, and is not joined into one string. */
  keepsTextParts?: boolean;
  /** Makes final adjustments to the turns. */
  finishTurns?(turns: Message[], rules: RequestRules): Message[];
}

/** How to fit the request to another model of the same provider. */
interface SameProviderRules {
  /** The paths of the reasoning and verbosity settings. Each model accepts its own, and rejects the others. */
  modelSpecificFields: string[];
  /** The format continues a final assistant turn (prefill), which only some models support. */
  continuesLastTurn?: boolean;
  /** Makes final adjustments to the config. `given` has the fields as the app sent them. */
  finishConfig?(config: LLMConfig, rules: RequestRules, given: JsonObject, dropped: Set<string>): LLMConfig;
}

export const PLAIN_TOOL_NAME = /^[\w-]{1,64}$/;

export const isCommonImageOrPdf = (mimeType: string) =>
  /^(?:image\/(?:jpeg|png|gif|webp)|application\/pdf)$/.test(mimeType);

export const textPart = (text: string): Part => ({ type: 'text', text });

export function withoutStrict({ strict, ...tool }: PlainTool, plain: PlainRequest): ToolDefinition {
  if (strict) plain.dropped.add('strict');
  return tool;
}
