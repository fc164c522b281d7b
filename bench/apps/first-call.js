/* An app that makes one call. It prints how long it took to be ready, and to have its answer. */
import OpenAI from 'openai';
import { requestOf } from '../workloads.js';

function soFar() {
  const { user, system } = process.cpuUsage();
  return [(user + system) / 1000, performance.now()];
}

const client = new OpenAI({ apiKey: 'none', baseURL: `${process.argv[2]}/plain`, maxRetries: 0 });
const ready = soFar();
await client.chat.completions.create(requestOf(8));
console.log(JSON.stringify([...ready, ...soFar()]));
