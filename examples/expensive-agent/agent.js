// A research agent with two problems that cost money but cause no error. `--fixed` fixes both.
import Anthropic from '@anthropic-ai/sdk';
import { wrapAgent, wrapTool } from 'spanchain';

const fixed = process.argv.includes('--fixed');
const anthropic = new Anthropic();
const GUIDE = 'Cite a source for each claim, and prefer a primary one. Say so where sources disagree. '.repeat(150);
const tools = [{ name: 'search', description: 'Searches the archive.', input_schema: { type: 'object' } }];

// The first problem: the timestamp comes before everything that could be cached.
const systemPrompt = () =>
  fixed ? GUIDE : `You are a careful researcher. It is ${new Date().toISOString()}.\n${GUIDE}`;

const search = wrapTool({ name: 'search' }, async ({ query }) => {
  if (!query.includes('1897')) return `Notes on ${query}. `.repeat(60);
  // The second problem: an empty result does not tell the model that trying again is pointless.
  return fixed ? 'The archive has nothing before 1900.' : '[]';
});

const research = wrapAgent({ name: 'Researcher' }, async (question) => {
  const messages = [{ role: 'user', content: question }];
  for (;;) {
    const { content, stop_reason } = await anthropic.messages.create({
      model: 'claude-sonnet-4-6',
      max_tokens: 500,
      cache_control: { type: 'ephemeral' },
      system: systemPrompt(),
      tools,
      messages,
    });
    if (stop_reason !== 'tool_use') return content[0].text;
    const results = content.map(async ({ id, input }) => ({
      type: 'tool_result',
      tool_use_id: id,
      content: await search(input),
    }));
    messages.push({ role: 'assistant', content }, { role: 'user', content: await Promise.all(results) });
  }
});

console.log(await research('When was the harbour built?'));
