import type { JsonObject } from '../format.js';
import { asObject, isObject, omit } from '../shared/json.js';

const SCHEMA_KEYWORDS = ['items', 'additionalProperties', 'not'];
const SCHEMA_LIST_KEYWORDS = ['anyOf', 'oneOf', 'allOf', 'prefixItems'];
const SCHEMA_MAP_KEYWORDS = ['properties', '$defs', 'definitions'];

/** Applies `change` to the schema and every subschema. A property named like a keyword is not treated as one. */
export function mapSchemas(schema: JsonObject, change: (schema: JsonObject) => JsonObject): JsonObject {
  const inner = (value: unknown) => (isObject(value) ? mapSchemas(value, change) : value);
  const fields = Object.entries(schema).map(([keyword, value]) => {
    if (SCHEMA_LIST_KEYWORDS.includes(keyword) && Array.isArray(value)) return [keyword, value.map(inner)];
    if (!SCHEMA_MAP_KEYWORDS.includes(keyword))
      return [keyword, SCHEMA_KEYWORDS.includes(keyword) ? inner(value) : value];
    return [keyword, Object.fromEntries(Object.entries(asObject(value)).map(([name, each]) => [name, inner(each)]))];
  });
  return change(Object.fromEntries(fields));
}

/** A schema that every provider accepts. OpenAI rejects an array with no `items`. */
export function portable(schema: JsonObject): JsonObject {
  return mapSchemas(omit(schema, '$schema'), (each) =>
    [each.type].flat().includes('array') ? { items: {}, ...each } : each,
  );
}
