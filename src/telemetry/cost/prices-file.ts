import { readFileSync } from 'node:fs';
import { errorMessage } from '../../core/errors.js';
import { nonBlank } from '../../core/util/check.js';
import { shared } from '../../core/util/shared.js';
import { checkPrices, type Prices } from './own-prices.js';

/** Price files are read when the options are validated, so that no call has to read one. */
const loaded = shared('price-files', () => new Map<string, Prices>());

export function loadPricesFile(name: string, file: string | URL): string | URL {
  const path = file instanceof URL ? file : nonBlank(name, file);
  let prices: Prices;
  try {
    prices = JSON.parse(readFileSync(path, 'utf8').replace(/^\uFEFF/, ''));
  } catch (cause) {
    throw new Error(`${name}: cannot read ${path} as JSON: ${errorMessage(cause)}`, { cause });
  }
  loaded.set(String(file), checkPrices(`${name}: ${path}`, prices));
  return file;
}

/** The file's prices, overridden by the prices given in code. */
export function pricesIn({ prices, pricesFile }: { prices?: Prices; pricesFile?: string | URL }): Prices | undefined {
  return mergePrices(prices, pricesFile === undefined ? undefined : loaded.get(String(pricesFile)));
}

export function mergePrices(near: Prices | undefined, far: Prices | undefined): Prices | undefined {
  return near && far ? { ...far, ...near } : (near ?? far);
}
