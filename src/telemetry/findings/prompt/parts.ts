/* The parts of a request other than the conversation (model, settings, system prompt, tools), for any wire format. */
import type { Prompt } from '../../../call/adapter.js';
import type { LLMConfig, Message, ToolDefinition } from '../../../core/model.js';
import { withoutSecrets } from '../../content/provider-blocks.js';
import type { PartKind } from '../../names.js';
import { MARKERS } from '../cache-rules.js';

export interface PromptPart {
  kind: PartKind;
  /** Empty for the model and the system prompt. */
  name: string;
  /** A tool has one value for each of `TOOL_FIELDS`. Any other part has a single value. */
  values: unknown[];
  /** The value does not count as content, because it is already a span attribute. */
  isPublic?: boolean;
}

const PUBLIC_SETTINGS = [
  ...(['temperature', 'maxTokens', 'topP', 'topK', 'seed'] as const),
  ...(['frequencyPenalty', 'presencePenalty', 'choiceCount', 'outputType'] as const),
];

/** Settings that are not part of the prompt: delivery options, user ids, and references to a conversation or data. */
const IGNORED_SETTINGS = new Set([
  ...['stream', 'stream_options', 'user', 'user_id', 'metadata', 'requestMetadata', 'labels', 'safety_identifier'],
  ...['prompt_cache_key', 'promptCacheKey', 'safetyIdentifier', 'session_id', 'diagnostics', 'documents', 'prediction'],
  ...['previous_response_id', 'previousResponseId', 'previous_interaction_id', 'conversation', 'continuationToken'],
]);

/** Fields that only hold other settings. */
const GROUP = /^(?:generationConfig|generation_config|inferenceConfig|toolConfig|options|providerOptions(?:\.[^.]+)?)$/;
const CREDENTIAL = /authorization|token$|api_?key|secret|password|^headers$/i;
const SCHEMA = /schema$|^parameters$/i;

export function partsOf({ messages, tools = [], settings = {} }: Prompt, config: LLMConfig = {}): PromptPart[] {
  const system = [...new Set(messages.filter(({ role }) => role === 'system').map(textOf))].join('\n');
  const parts: PromptPart[] = [
    { kind: 'model', name: '', values: [config.model], isPublic: true },
    ...PUBLIC_SETTINGS.map((name): PromptPart => ({ kind: 'setting', name, values: [config[name]], isPublic: true })),
    ...settingParts({ stopSequences: config.stopSequences, ...(cleaned(settings) as object) }),
    { kind: 'system', name: '', values: [system || undefined] },
  ];
  return [...parts.filter(({ values: [value] }) => value !== undefined && value !== null), ...tools.map(toolPart)];
}

const textOf = ({ content }: Message) =>
  typeof content === 'string' ? content : content.flatMap((part) => (part.type === 'text' ? part.text : [])).join('\n');

function settingParts(settings: object, prefix = ''): PromptPart[] {
  return Object.entries(settings).flatMap(([key, value]): PromptPart[] => {
    const name = prefix + key;
    // A container that is given by its id belongs to one conversation.
    if (IGNORED_SETTINGS.has(key) || (key === 'container' && typeof value === 'string')) return [];
    if (GROUP.test(name) && isRecord(value)) return settingParts(value, `${name}.`);
    return [{ kind: 'setting', name, values: [value] }];
  });
}

function toolPart({ name, description, parameters, providerData }: ToolDefinition): PromptPart {
  return { kind: 'tool', name, values: [description || undefined, parameters, cleaned(providerData)] };
}

const isRecord = (value: unknown): value is object =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** Removes cache markers, credentials (such as an MCP server's), and objects that contained nothing else. */
function cleaned(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(cleaned);
  if (!isRecord(value)) return value;
  const fields = Object.entries(value).flatMap(([key, field]) => {
    if (key === '$form' || MARKERS.includes(key) || CREDENTIAL.test(key)) return [];
    if (/url$/i.test(key) && typeof field === 'string') return [[key, withoutSecrets(field)]];
    const kept = SCHEMA.test(key) ? field : cleaned(field);
    return kept === undefined ? [] : [[key, kept]];
  });
  return fields.length > 0 ? Object.fromEntries(fields) : undefined;
}
