import type { JsonObject } from '../../format.js';
import { asObject, omit } from '../../shared/json.js';
import { Untranslatable } from '../../translate/plain.js';
import { mapSchemas } from '../../translate/schemas.js';

const BOUNDS = /^(?:minimum|maximum|exclusiveM\w+|multipleOf|m(?:in|ax)Length|maxItems|uniqueItems|not)$/;

/**
 * Adapts a schema for Anthropic's JSON output, which requires closed objects. Unsupported bounds move to the
 * description.
 */
export function forAnthropicOutput(schema: JsonObject): JsonObject {
  if (isRecursive(schema)) throw new Untranslatable('json_schema');
  return mapSchemas(schema, ({ oneOf, ...each }) => {
    const bounds = Object.keys(each).filter(
      (keyword) => BOUNDS.test(keyword) || (keyword === 'minItems' && Number(each.minItems) > 1),
    );
    const notes = bounds.map((keyword) => `${keyword}: ${JSON.stringify(each[keyword])}`);
    const kept: JsonObject = { ...omit(each, ...bounds), ...(oneOf !== undefined && { anyOf: oneOf }) };
    if (notes.length > 0) kept.description = [each.description ?? [], ...notes].flat().join('; ');
    if (![each.type].flat().includes('object')) return kept;
    // An object with free-form keys would come out empty.
    if (each.additionalProperties || !(each.properties || each.additionalProperties === false))
      throw new Untranslatable('json_schema');
    return { ...kept, additionalProperties: false };
  });
}

function isRecursive(root: JsonObject): boolean {
  const cleared = new Set<string>();
  const leadsBack = (schema: JsonObject, path: string[]): boolean => {
    const references: string[] = [];
    mapSchemas(omit(schema, '$defs', 'definitions'), (each) => {
      if (typeof each.$ref === 'string') references.push(each.$ref);
      return each;
    });
    return references.some((reference) => {
      if (path.includes(reference)) return true;
      if (cleared.has(reference)) return false;
      cleared.add(reference);
      const target = reference
        .split('/')
        .slice(1)
        .reduce((at, name) => asObject(at[name]), root);
      return leadsBack(target, [...path, reference]);
    });
  };
  return leadsBack(root, ['#']);
}
