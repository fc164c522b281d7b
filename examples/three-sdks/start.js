// One middleware, unchanged, on three SDKs: `npm run build && node examples/three-sdks/start.js`. It needs no key.
import { instrument } from 'spanchain';
import { startProvider } from 'spanchain/testing';
import { anthropic, gemini, openai } from './clients.js';
import { houseStyle } from './house-style.js';

const QUESTION = 'How warm is Oslo?';

// Call this before creating any client, because two of the SDKs capture `fetch` in their constructors.
instrument({ middleware: [houseStyle] });

const provider = await startProvider(({ text }) => ({
  text: ['Oslo ', 'has ', text.includes('Celsius') ? '7 °C.' : '45 °F.'],
}));
console.log(`Using a scripted provider at ${provider.url}`);

for (const [name, connect] of Object.entries({ openai, anthropic, gemini })) {
  const client = connect(provider.url);
  console.log(`\n${name}`);
  console.log(`  plain     ${await client.ask(QUESTION)}`);
  console.log(`  sent      ${provider.requests.at(-1).text}`);
  console.log(`  streamed  ${await client.stream(QUESTION)}`);
  console.log(`  ping      ${await client.ask('ping')}, ${await client.stream('ping')}`);
}

console.log(`\nThe provider got ${provider.requests.length} requests. The middleware answered the pings.`);
await provider.close();
