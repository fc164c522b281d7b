/*
 * Adapts a request for another model of the same provider. It keeps all provider-specific fields that the model
 * accepts.
 */
import type { LLMConfig, Message } from '../../core/model.js';
import { factsOf } from '../../core/models/table.js';
import type { JsonObject } from '../format.js';
import { asObject, omit, unlessEmpty } from '../shared/json.js';
import { TRANSLATIONS } from './formats.js';
import { type ChatFormat, Untranslatable } from './plain.js';
import { flattened } from './read.js';
import { fitSettings } from './settings.js';

/** The fields of every format, because compatible servers accept other providers' fields, such as `thinking`. */
const MODEL_SPECIFIC_FIELDS = Object.values(TRANSLATIONS).flatMap(
  ({ sameProvider }) => sameProvider.modelSpecificFields,
);

function withoutOwnSettings(given: JsonObject, dropped: Set<string>): JsonObject {
  const fields = { ...given };
  for (const path of MODEL_SPECIFIC_FIELDS) {
    const [name = '', inner] = path.split('.');
    if ((inner ? asObject(fields[name])[inner] : fields[name]) === undefined) continue;
    dropped.add(inner ?? name);
    fields[name] = inner ? unlessEmpty(omit(asObject(fields[name]), inner)) : undefined;
  }
  return fields;
}

/** Adds to `dropped`. Throws `Untranslatable`. */
export function fitToModel(
  format: ChatFormat | undefined,
  { messages, config: given }: { messages: readonly Message[]; config: LLMConfig },
  model: string,
  dropped: Set<string>,
): LLMConfig {
  const rules = factsOf(model);
  const config = fitSettings(given, model, dropped, rules.noStops ? ['stopSequences'] : []);
  if (!format) return config;
  const { source, sameProvider } = TRANSLATIONS[format];
  const fields = withoutOwnSettings(given.providerData ?? {}, dropped);
  for (const [name, refused] of Object.entries(rules.refusedFields ?? {})) {
    if (fields[name] === undefined || (refused !== true && fields[name] !== refused)) continue;
    dropped.add(name);
    fields[name] = undefined;
  }
  const { toolChoice = 'none', json } = source.intent(flattened(fields, source));
  const hasTools = Boolean(config.tools?.length);
  const isPrefilled = sameProvider.continuesLastTurn && messages.at(-1)?.role === 'assistant';
  if (isPrefilled && !rules.prefills) throw new Untranslatable('prefill');
  if (rules.noForcedTool && toolChoice !== 'none') throw new Untranslatable('tool_choice');
  if (rules.noJsonSchema && json?.schema) throw new Untranslatable('json_schema');
  if (rules.noJsonWithTools && json && hasTools) throw new Untranslatable('json_with_tools');
  const fitted = { ...config, providerData: fields };
  return sameProvider.finishConfig?.(fitted, rules, given.providerData ?? {}, dropped) ?? fitted;
}
