import type { Message } from '../../core/model.js';
import { factsOf } from '../../core/models/table.js';
import type { ChatCodec, JsonObject, WireFormat } from '../format.js';
import { defined } from '../shared/json.js';
import { TRANSLATIONS } from './formats.js';
import { type ChatFormat, type PlainRequest, Untranslatable } from './plain.js';
import type { TargetRules } from './rules.js';
import { fitSettings } from './settings.js';
import { turnsFor } from './turns.js';

export const WIRE_FORMATS = Object.fromEntries(
  Object.entries(TRANSLATIONS).map(([name, { wireFormat }]) => [name, wireFormat]),
) as Record<ChatFormat, WireFormat>;

interface Destination {
  format: ChatFormat;
  baseUrl: string;
  apiKey: string;
  model: string;
}

export interface Translation {
  url: URL;
  headers: Record<string, string>;
  body: JsonObject;
  /** The app's original name for each tool that had to be renamed. */
  toolNames: Map<string, string>;
  /** The stop sequences that the fallback target does not accept. We cut its answer at these ourselves. */
  stops: string[];
}

const JSON_ONLY = 'Answer with one JSON object and nothing else.';

/** Adds to `plain.dropped`. Throws `Untranslatable`. */
export function writeRequest(
  given: PlainRequest,
  { format, baseUrl, apiKey, model }: Destination,
  stream: boolean,
): Translation {
  const { target, wireFormat } = TRANSLATIONS[format];
  const rules = factsOf(model);
  const url = urlOf(baseUrl, target.path(model, stream));
  const toolNames = new Map<string, string>();
  const nameOf = (name: string) => renamed(name, target.toolName, toolNames, given);
  const { toolChoice, tools } = given;
  // Every provider rejects tool options in a request without tools.
  const plain =
    tools.length > 0
      ? { ...given, toolChoice: typeof toolChoice === 'object' ? { name: nameOf(toolChoice.name) } : toolChoice }
      : { ...given, toolChoice: undefined, oneCallAtATime: false };
  if (rules.noForcedTool && plain.toolChoice && plain.toolChoice !== 'none') throw new Untranslatable('tool_choice');

  const { stopSequences = [], ...config } = fitSettings(plain.config, model, plain.dropped, target.lacks);
  const sent = stopSequences.filter((stop) => stop.trim()).slice(0, rules.noStops ? 0 : target.maxStopSequences);
  const providerData = defined(target.fields({ plain, rules, config, stream, url }));
  const described = tools.map((tool) => target.tool({ ...tool, name: nameOf(tool.name) }, plain));
  const messages = withInstructions(target, plain, turnsFor(format, plain, rules, nameOf));

  const blank = {
    url,
    body: { ...providerData, ...(stream && !target.streamsByPath && { stream }) },
    knownHost: true,
    header: () => undefined,
  };
  const settings = {
    ...config,
    providerData,
    ...(tools.length > 0 && { tools: described }),
    ...(sent.length > 0 && { stopSequences: sent }),
  };
  const { body } = (wireFormat.chat as ChatCodec).encodeRequest(blank, { messages, config: settings });
  return {
    url,
    headers: target.headers(apiKey),
    body,
    toolNames,
    stops: stopSequences.filter((stop) => stop && !sent.includes(stop)),
  };
}

/** Keeps the base URL's query, because Azure needs its `api-version`. */
function urlOf(baseUrl: string, ending: string): URL {
  const url = new URL(baseUrl);
  const [path, query = ''] = ending.split('?');
  url.pathname = url.pathname.replace(/\/+$/, '') + path;
  for (const [name, value] of new URLSearchParams(query)) url.searchParams.set(name, value);
  return url;
}

function renamed(name: string, allowed: RegExp, toolNames: Map<string, string>, { tools }: PlainRequest): string {
  if (allowed.test(name)) return name;
  const stem = name.replace(/\W/g, '_').replace(/^\d/, '_$&').slice(0, 58);
  for (let count = 1; ; count++) {
    const other = count === 1 ? stem : `${stem}_${count}`;
    if (tools.some((tool) => tool.name === other) || (toolNames.get(other) ?? name) !== name) continue;
    toolNames.set(other, name);
    return other;
  }
}

function withInstructions(target: TargetRules, plain: PlainRequest, turns: Message[]): Message[] {
  const { system, json } = plain;
  // A request needs at least one turn, so if it has only instructions they become a user message.
  const instructions: Message[] = system ? [{ role: turns.length > 0 ? 'system' : 'user', content: system }] : [];
  const note = json && !json.schema && target.jsonInstruction?.(JSON_ONLY, plain);
  return [...instructions, ...(note ? [note] : []), ...turns];
}
