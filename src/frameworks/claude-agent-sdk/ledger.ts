import { systemClock } from '../../core/clock.js';
import { type Amounts, add, type Bill, baseModel } from './bill.js';
import type { ModelCall } from './model-call.js';

/** How long a call is held at most, so that a long run reports its spending before it ends. */
const HOLD_SECONDS = 60;
/** Anything smaller is floating-point error. */
const SMALLEST_USD = 1e-9;

/**
 * Holds model calls until the SDK's result arrives, then adjusts them to add up to its bill. The messages alone lack
 * the output tokens of subagents, and the calls that Claude Code makes for itself, such as compaction.
 */
export class Ledger {
  #held: ModelCall[] = [];
  /** For each model, the amount billed minus the amount reported. */
  readonly #balances: Bill = new Map();
  readonly #billed = new Set<string>();

  /**
   * Older calls with complete usage are reported now at the list price. Later calls absorb any difference from the
   * bill.
   */
  hold(call: ModelCall): void {
    const before = systemClock.now() - HOLD_SECONDS;
    const waiting = [];
    for (const each of this.#held) {
      const usd = each.hasOutputCount && each.endedAt < before ? each.listedUsd() : undefined;
      if (usd === undefined) waiting.push(each);
      else {
        this.#change(baseModel(each.model), add(undefined, [{ ...usageOf(each), usd }]), -1);
        each.report(usd);
      }
    }
    this.#held = [...waiting, call];
  }

  addBill(bill: Bill): void {
    for (const [model, amounts] of bill) {
      this.#billed.add(model);
      this.#change(model, amounts, 1);
    }
  }

  /** Reports all held calls. `openRest` creates a placeholder call for a model's spending that no message showed. */
  settle(openRest: (model: string) => ModelCall): void {
    for (const [model, calls] of this.#takeByModel()) {
      const balance = add(this.#balances.get(model), []);
      const billed = this.#billed.has(model) ? billedOf(calls, balance) : undefined;
      if (!billed) {
        for (const call of calls) call.report();
        continue;
      }
      for (const call of calls.filter((each) => !billed.includes(each))) {
        call.usage = {};
        call.report();
      }
      this.#distribute(model, billed, balance, openRest);
    }
    // Later bills will not cover what this one did not.
    this.#balances.clear();
    this.#billed.clear();
  }

  #distribute(model: string, calls: ModelCall[], balance: Amounts, openRest: (model: string) => ModelCall): void {
    const rest = add(balance, calls.map(usageOf), -1);
    const lacking = calls.filter(({ hasOutputCount }) => !hasOutputCount);
    const isLeftOver =
      (rest.outputTokens > 0 && lacking.length === 0) || (rest.usd > SMALLEST_USD && calls.length === 0);
    if (rest.inputTokens > 0 || isLeftOver) {
      const { usd, ...usage } = rest;
      const unseen = openRest(model);
      unseen.usage = { ...usage, outputTokens: 0 };
      calls.push(unseen);
      lacking.push(unseen);
    }
    const tokens = shares(
      rest.outputTokens,
      lacking.map(({ size }) => size),
      Math.round,
    );
    for (const [index, call] of lacking.entries()) {
      const usage = usageOf(call);
      call.usage = { ...usage, outputTokens: (usage.outputTokens ?? 0) + (tokens[index] ?? 0) };
    }
    const costs = shares(balance.usd, calls.map(weightOf), (usd) => usd);
    for (const [index, call] of calls.entries())
      call.report(costs[index], lacking.length > 1 && lacking.includes(call));
  }

  /**
   * A response's model name may differ from the bill's. Its calls then go to the model with the most unexplained input.
   */
  #takeByModel(): Map<string, ModelCall[]> {
    const groups = new Map([...this.#balances.keys()].map((model) => [model, [] as ModelCall[]]));
    for (const call of this.#held.splice(0)) {
      const model = baseModel(call.model);
      if (!groups.get(model)?.push(call)) groups.set(model, [call]);
    }
    const surplus = (model: string) =>
      add(this.#balances.get(model), groups.get(model)?.map(usageOf) ?? [], -1).inputTokens;
    for (const [model, calls] of groups) {
      if (this.#billed.has(model)) continue;
      const [best] = [...this.#billed].sort((one, other) => surplus(other) - surplus(one));
      if (best === undefined || surplus(best) + surplus(model) < 0) continue;
      groups.get(best)?.push(...calls);
      groups.delete(model);
      this.#change(best, add(this.#balances.get(model), []), 1);
    }
    return groups;
  }

  #change(model: string, amounts: Amounts, sign: number): void {
    this.#balances.set(model, add(this.#balances.get(model), [amounts], sign));
  }
}

const usageOf = (call: ModelCall) => call.response().usage ?? {};

/** The calls that the bill covers: all, or all but those that failed. Undefined if the run ended before their bill. */
function billedOf(calls: ModelCall[], balance: Amounts): ModelCall[] | undefined {
  const choices = [calls, calls.filter(({ hasFailed }) => !hasFailed)];
  return choices.find((some) => add(balance, some.map(usageOf), -1).inputTokens >= 0);
}

function weightOf(call: ModelCall): number {
  const { inputTokens = 0, outputTokens = 0 } = usageOf(call);
  return call.listedUsd() ?? inputTokens + outputTokens;
}

/** Splits `total` by the weights. Rounding the running sum keeps the parts adding up to it. */
function shares(total: number, weights: number[], round: (amount: number) => number): number[] {
  const whole = weights.reduce((sum, weight) => sum + weight, 0);
  let [weighed, given] = [0, 0];
  return weights.map((weight, index) => {
    weighed += weight;
    const part = round(Math.max(total, 0) * (whole > 0 ? weighed / whole : (index + 1) / weights.length)) - given;
    given += part;
    return part;
  });
}
