/**
 * OpenAI's published rates, in dollars per million tokens or per minute. They are independent of spanchain's price
 * list.
 */
const RATES = {
  'gpt-4o': { input: 2.5, output: 10 },
  'text-embedding-3-small': { input: 0.02 },
  'gpt-image-1': { input: 5, output: 40 },
  'whisper-1': { minute: 0.006 },
};

const USAGE = {
  'gpt-4o': (index) => ({ inputTokens: 1200 + 37 * index, outputTokens: 300 + index }),
  'text-embedding-3-small': (index) => ({ inputTokens: 900 + 11 * index }),
  'gpt-image-1': (index) => ({ inputTokens: 20 + index, outputTokens: 4160 }),
  'whisper-1': (index) => ({ audioSeconds: 600 + 13 * index }),
};

/** A provider script that also records what each customer owes, in dollars. */
export function createLedger() {
  const owed = new Map();
  const script = ({ index, headers, body }) => {
    const usage = USAGE[body.model](index);
    const { inputTokens = 0, outputTokens = 0, audioSeconds = 0 } = usage;
    const { input = 0, output = 0, minute = 0 } = RATES[body.model];
    const usd = (inputTokens * input + outputTokens * output) / 1e6 + (audioSeconds * minute) / 60;
    owed.set(headers['x-customer'], (owed.get(headers['x-customer']) ?? 0) + usd);
    return { text: `Answer ${index}`, usage };
  };
  return { script, owed };
}
