/* Parsing JSON rounds an integer of more than 15 digits, such as a 64-bit seed, so these functions work on the text. */

/** An escape, a quote or a long integer. */
const TOKEN = /\\.|"|(?<![.\d])\d{16,}(?![.\deE])/g;

function mapLongIntegers(json: string, map: (digits: string) => string): string {
  if (!/\d{16}/.test(json)) return json;
  let isInString = false;
  return json.replace(TOKEN, (token) => {
    if (token === '"') isInString = !isInString;
    return isInString || token === '"' ? token : map(token);
  });
}

export function longIntegersIn(json: string): string[] {
  const found: string[] = [];
  mapLongIntegers(json, (digits) => {
    found.push(digits);
    return digits;
  });
  return found;
}

/** Restores the digits that rounded integers had in `original`. If two round to the same value, both stay rounded. */
export function withLongIntegers(edited: string, original: string): string {
  const byValue = new Map<number, string | undefined>();
  for (const digits of new Set(longIntegersIn(original))) {
    byValue.set(Number(digits), byValue.has(Number(digits)) ? undefined : digits);
  }
  return byValue.size > 0 ? mapLongIntegers(edited, (digits) => byValue.get(Number(digits)) ?? digits) : edited;
}
