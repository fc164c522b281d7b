import type { LLMConfig, Message, ToolDefinition } from '../../core/model.js';
import type { JsonObject } from '../format.js';
import { asObject } from '../shared/json.js';
import { isHosted, partsOf, textOf } from '../shared/leftovers.js';
import { TRANSLATIONS } from './formats.js';
import { type ChatFormat, type PlainRequest, type PlainTool, Untranslatable } from './plain.js';
import { turnsOf } from './read-turns.js';
import type { SourceRules } from './rules.js';
import { portable } from './schemas.js';

/** Part fields that only the original provider understands. Gateways accept them in non-Anthropic formats too. */
const PROVIDER_PART_FIELDS = ['cache_control', 'citations'];

/**
 * Rebuilds the request from scratch, so that none of the first provider's own fields remain. Throws `Untranslatable`.
 */
export function readRequest(from: ChatFormat, messages: readonly Message[], given: LLMConfig): PlainRequest {
  const { providerData = {}, tools = [], provider, outputType, choiceCount = 1, ...config } = given;
  const { source } = TRANSLATIONS[from];
  const { essential, handled } = source;
  const fields = flattened(providerData, source);
  const needed = essential.find((name) => fields[name]);
  if (needed) throw new Untranslatable(needed);
  source.check?.(fields);
  if (choiceCount > 1) throw new Untranslatable('several_choices');
  if (outputType === 'image' || outputType === 'speech') throw new Untranslatable(`${outputType}_output`);

  const intent = source.intent(fields);
  const others = Object.keys(fields).filter(
    (name) => !handled.includes(name) && fields[name] !== null && !essential.includes(name),
  );
  const parts = messages.flatMap(({ content }) => partsOf(content));
  const ofParts = PROVIDER_PART_FIELDS.filter((name) => parts.some((part) => part.providerData?.[name]));
  const firstTurn = messages.findIndex(({ role }) => role !== 'system');
  const instructions = firstTurn < 0 ? messages : messages.slice(0, firstTurn);
  const turns = messages.slice(instructions.length);
  // A later system message depends on its position, and few providers accept one there.
  if (turns.some(({ role }) => role === 'system')) others.push('later_system_role');
  return {
    ...intent,
    from,
    system: instructions
      .map(({ content }) => textOf(content))
      .filter((text) => text.trim())
      .join('\n\n'),
    turns: turnsOf(turns, source),
    tools: tools.map((tool) => toolOf(tool, source)).filter(({ name }) => intent.allowedTools?.includes(name) ?? true),
    config,
    dropped: new Set([...others, ...ofParts]),
  };
}

/** The fields, with the settings inside the format's `groups` lifted to the top level. */
export function flattened(fields: JsonObject, { groups = [] }: SourceRules): JsonObject {
  return Object.assign({}, fields, ...groups.map((name) => asObject(fields[name])));
}

function toolOf(tool: ToolDefinition, source: SourceRules): PlainTool {
  if (isHosted(tool)) throw new Untranslatable('hosted_tool');
  const { name, description, providerData = {} } = tool;
  const parameters = {
    type: 'object',
    properties: {},
    ...portable(source.toolSchema?.(tool) ?? asObject(tool.parameters)),
  };
  return {
    name,
    description,
    parameters,
    strict: (providerData.strict ?? asObject(providerData.function).strict) === true,
  };
}
