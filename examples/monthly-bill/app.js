// An app that chats, embeds, generates images and transcribes. It uses spanchain only to name the customer.
import OpenAI from 'openai';
import { withAttributes } from 'spanchain';

const JOBS = [
  { customer: 'acme', pictures: 2, recordings: 0 },
  { customer: 'globex', pictures: 0, recordings: 3 },
  { customer: 'initech', pictures: 1, recordings: 1 },
];

async function serve({ customer, pictures, recordings }) {
  const client = new OpenAI({ defaultHeaders: { 'x-customer': customer } });
  for (let number = 1; number <= recordings; number++) {
    const file = new File([`Call ${number} of ${customer}`], 'call.wav');
    const { text } = await client.audio.transcriptions.create({ model: 'whisper-1', file });
    await client.embeddings.create({ model: 'text-embedding-3-small', input: text });
  }
  const messages = [{ role: 'user', content: `Describe a poster for ${customer}.` }];
  const { choices } = await client.chat.completions.create({ model: 'gpt-4o', messages });
  for (let number = 1; number <= pictures; number++) {
    await client.images.generate({ model: 'gpt-image-1', prompt: `${choices[0].message.content}, draft ${number}` });
  }
}

await Promise.all(JOBS.map((job) => withAttributes({ 'tenant.id': job.customer }, () => serve(job))));
