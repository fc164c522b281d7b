/* Takes JSON apart as text. JSON.parse would round long numbers, drop trailing zeros and reorder keys. */

/** The source text of one JSON value. */
export type JsonText = string;

export function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** Whether the text is a JSON object or array. */
export const isJsonStructure = (text: string): boolean => /^\s*[[{]/.test(text) && isJson(text);

function endOfString(json: string, start: number): number {
  for (let quote = json.indexOf('"', start + 1); quote >= 0; quote = json.indexOf('"', quote + 1)) {
    let backslashes = 0;
    while (json[quote - 1 - backslashes] === '\\') backslashes++;
    if (backslashes % 2 === 0) return quote + 1;
  }
  return json.length;
}

function* tokensOf(json: string): Generator<[token: string, start: number]> {
  const pattern = /["[\]{},:]|[^\s"[\]{},:]+/g;
  for (let match = pattern.exec(json); match; match = pattern.exec(json)) {
    if (match[0] === '"') pattern.lastIndex = endOfString(json, match.index);
    yield [json.slice(match.index, pattern.lastIndex), match.index];
  }
}

/** An array's items, or an object's keys and values in turn. If the text is truncated, only those before the cut. */
function childrenOf(json: string): JsonText[] {
  const children: JsonText[] = [];
  let [depth, from] = [0, 0];
  for (const [token, start] of tokensOf(json)) {
    if (token === '[' || token === '{') {
      if (depth++ === 0) from = start + 1;
    } else if (token === ']' || token === '}' ? --depth === 0 : depth === 1 && (token === ',' || token === ':')) {
      const child = json.slice(from, start).trim();
      if (child) children.push(child);
      from = start + 1;
    }
  }
  return children;
}

/** Undefined if the value is not an array. */
export const itemsOf = (json: JsonText | undefined): JsonText[] | undefined =>
  json?.startsWith('[') ? childrenOf(json) : undefined;

export type Fields = Record<string, JsonText | undefined>;

/** Empty if the value is not an object. Null fields are left out. */
export function fieldsOf(json: JsonText | undefined): Fields {
  const fields: Fields = Object.create(null);
  const children = json?.startsWith('{') ? childrenOf(json) : [];
  for (let at = 0; at < children.length; at += 2) {
    if (children[at + 1] !== 'null') fields[stringOf(children[at]) ?? ''] = children[at + 1];
  }
  return fields;
}

/** Undefined if the value is not a string. */
export const stringOf = (json: JsonText | undefined): string | undefined =>
  json?.startsWith('"') ? JSON.parse(json) : undefined;

/** A string's own text, and the source text of any other value. */
export const plainText = (json: JsonText | undefined): string => stringOf(json) ?? json ?? '';

/** A JSON object or array without its spaces and with one spelling of each string. Any other text stays as it is. */
export function compactJson(text: string): string {
  if (!isJsonStructure(text)) return text;
  return Array.from(tokensOf(text), ([token]) => (token[0] === '"' ? JSON.stringify(stringOf(token)) : token)).join('');
}

const ONE_LINE = 60;
const DEEPEST_INDENT = 40;

/** Lays a long JSON object or array out over several lines. Only the white space changes. Any other text stays as it is. */
export function indentJson(text: string): string {
  if (text.length <= ONE_LINE || !isJsonStructure(text)) return text;
  let [result, depth, hasOpened] = ['', 0, false];
  const newLine = () => `\n${'  '.repeat(Math.min(depth, DEEPEST_INDENT))}`;
  for (const [token] of tokensOf(text)) {
    const closes = token === ']' || token === '}';
    if (closes) depth--;
    if (closes !== hasOpened) result += newLine();
    hasOpened = token === '[' || token === '{';
    if (hasOpened) depth++;
    result += token === ',' ? `,${newLine()}` : token === ':' ? ': ' : token;
  }
  return result;
}
