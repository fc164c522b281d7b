/* `spanchain show --by` and `--as`. */
import { printable } from '../core/util/text.js';
import { currentScreen } from '../node/output/screen.js';
import { breakdownOf } from '../runs/breakdown/breakdown.js';
import { type Repricing, repricingAs } from '../runs/breakdown/repricing.js';
import { breakdownCsv, breakdownLines, breakdownReport } from '../runs/breakdown/views.js';
import { partialReasons } from '../runs/notices.js';
import { charge } from '../telemetry/cost/charge.js';
import { ownPrice } from '../telemetry/cost/own-prices.js';
import { listedPrice } from '../telemetry/cost/price-list.js';
import { loadPricesFile, pricesIn } from '../telemetry/cost/prices-file.js';
import { ATTRIBUTE } from '../telemetry/names.js';
import { FileError, readingArguments, UsageError } from './command.js';
import { jsonLines, openRun, print } from './saved-run.js';

interface BreakdownOptions {
  by: string | undefined;
  as: string | undefined;
  trace: string | undefined;
  format: 'text' | 'json' | 'csv';
}

export async function showBreakdown(file: string, { by, as, trace, format }: BreakdownOptions): Promise<void> {
  const repricing = as === undefined ? undefined : findRepricing(as);
  const attribute = by ?? ATTRIBUTE.requestModel;
  const run = await openRun(file, { trace, keep: [attribute, ATTRIBUTE.cacheCreationTokens] });
  const breakdown = breakdownOf(run, attribute, repricing);
  if (by && breakdown.groups.length > 0 && breakdown.groups.every(({ value }) => value === undefined)) {
    throw new FileError(`${file} has no call with the attribute ${by}. An app sets one with withAttributes()`);
  }
  const reasons = partialReasons(run).map((reason) => `The run ${reason}`);
  if (format === 'json') return print([jsonLines({ ...breakdownReport(breakdown), partialReasons: reasons })]);
  await print([format === 'csv' ? breakdownCsv(breakdown) : breakdownLines(breakdown, currentScreen(process.stdout))]);
  for (const reason of reasons) console.error(`spanchain: ${printable(reason)}.`);
}

/** Uses the user's prices, else the price list. `provider/model` selects a model that several providers serve. */
function findRepricing(name: string): Repricing {
  const given = process.env.SPANCHAIN_PRICES_FILE?.trim();
  const pricesFile = given ? readingArguments(() => loadPricesFile('SPANCHAIN_PRICES_FILE', given)) : undefined;
  const [, provider, model = name] = /^([^/]+)\/(.+)$/.exec(name) ?? [];
  const query = {
    provider: provider?.toLowerCase(),
    model: model.toLowerCase(),
    url: undefined,
    serviceTier: undefined,
  };
  const rates = ownPrice(pricesIn({ pricesFile }) ?? {}, [name]) ?? listedPrice(query);
  if (rates?.output_mtok === undefined) {
    throw new UsageError(
      `--as: ${name} is not a chat model with a known price. Name its provider, as in groq/llama-3.3-70b-versatile, or add it to SPANCHAIN_PRICES_FILE`,
    );
  }
  return repricingAs(name, (usage) => charge(rates, usage));
}
