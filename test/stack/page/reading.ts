import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { agent, chat, finding, saved, span, tool } from '../../runs/files.js';
import { open, poll, SIZES, screen } from './browser.js';
import { assistant, call, filler, orders, result, results, system, turn, user } from './conversations.js';

const clipboard = (page) => page.evaluate('navigator.clipboard.readText()');

export function readingTests() {
  test('JSON keeps its numbers, escapes and order of keys, on the page and when it is copied', async () => {
    const json = '{"id":1234567890123456789,"price":10.50,"2":"\\u00e9","1":1e3,"note":"long enough to be indented"}';
    const input = `[{"role":"tool","parts":[{"type":"tool_call_response","id":"a","response":${json}}]}]`;
    const spans = [turn(input), tool('price', { attributes: { 'gen_ai.tool.call.result': json } })];
    const { page, texts, press } = await open(saved(agent('Shop', spans)));
    const indented = `{\n  "id": 1234567890123456789,\n  "price": 10.50,\n  "2": "\\u00e9",\n  "1": 1e3,\n  "note": "long enough to be indented"\n}`;
    expect(await texts('.json')).toEqual([indented]);
    await press('j');
    expect(await texts('.json')).toEqual([indented]);
    await page.getByTitle('Copy the whole message').press('Enter');
    await page.getByText('Copied').waitFor();
    expect(await clipboard(page)).toBe(json);
    await page.getByRole('button', { name: 'Source' }).click();
    expect(await texts('.part .text')).toEqual([json]);
  });

  test('all of 100 tools are listed, and whatever was cut has a notice at the gap', async () => {
    const tools = Array.from({ length: 100 }, (_, at) => ({
      name: `tool_${at}`,
      description: `Does *${at}*.`,
      parameters: { at },
    }));
    const omitted = (content) => ({ type: 'omitted', content });
    const cut = `${filler(100)}…[1234 characters left out]…the end`;
    const input = [system('Be brief.'), user(omitted('[12 earlier messages were left out]')), user(cut)];
    const silent = turn([user('Hello')], assistant('Hi'), { attributes: { 'spanchain.context.system_tokens': 50 } });
    const first = turn(input, assistant('Yes'), { tools: [omitted('[3 tools were left out]'), ...tools] });
    const { page, texts, tab, press } = await open(saved(first, silent));
    expect(await texts('#panel :is(h3, .gap)')).toEqual([
      ...['system', '12 earlier messages were left out.', 'user'],
      ...[expect.stringMatching(/1234 characters left out.*was cut here/), 'assistant'],
    ]);
    await tab('Tools 100');
    expect(await texts('#tools summary b')).toEqual(tools.map(({ name }) => name));
    expect(await texts('.gap')).toEqual(['3 tools were left out.']);
    await page.locator('summary').last().press('Enter');
    await poll(() => texts('#tools :is(em, .json)')).toEqual(['99', '{"at":99}']);
    await press(']');
    expect(await texts('.gap')).toEqual([expect.stringContaining('The system prompt is missing')]);
  });

  test('a right-to-left answer with a Latin word in it reads from the right', async () => {
    const hebrew = 'ההזמנה שלך מ Amazon תגיע מחר';
    const { page } = await open(saved(turn([user('When?'), results(result('a', hebrew))], assistant(hebrew))));
    const directions = await page
      .locator('.part :is(p, .text)')
      .evaluateAll((all) => all.map((each) => getComputedStyle(each).direction));
    expect(directions).toEqual(['ltr', 'rtl', 'rtl']);
  });

  test('results are paired with their calls by id, and an error is marked', async () => {
    const asked = [user('Weather?')];
    const calls = assistant(call('a', 'weather', { city: 'Oslo' }), call('b', 'weather', { city: 'Atlantis' }));
    const back = user(result('b', 'No such city', { is_error: true }), result('a', 'Rain'));
    const { texts, press } = await open(
      saved(agent('Bot', [turn(asked, calls), turn([...asked, calls, back], assistant('Rain'))])),
    );
    await press(']');
    expect(await texts('.is-result :is(b, .arguments, .badge, .text)')).toEqual([
      ...['weather', '{"city":"Atlantis"}', 'error', 'No such city'],
      ...['weather', '{"city":"Oslo"}', 'Rain'],
    ]);
    expect(await texts('.message h3')).toEqual(['tool', 'assistant']);
  });

  test('an image, a result of text blocks, reasoning and a filtered answer are said in words', async () => {
    const blocks = ['One', 'Two'].map((content) => ({ type: 'text', content }));
    const input = [
      user({ type: 'blob', modality: 'image', mime_type: 'image/png' }),
      assistant({ type: 'reasoning', content: 'Look it up' }),
      results(result('a', blocks)),
    ];
    const { texts } = await open(saved(turn(input, { ...assistant(), finish_reason: 'content_filter' })));
    expect(await texts('.is-media, .is-reasoning > *, .is-result .text, .answer .alert')).toEqual([
      ...['An image (image/png)', 'reasoning', 'Look it up'],
      ...[expect.stringMatching(/^One\s+Two$/), 'The answer was stopped by a content filter.'],
    ]);
  });

  test('Markdown is drawn, with its source a click away, and a long message is copied whole', async () => {
    const markdown = `# Plan\n\n7. **Pack** \`a<b\`\n9. ~5 or ~6\n\n| a |\n|---|\n| b |\n\n\`\`\`js\nlet x = 1.50;\n\`\`\`\n\n${filler(200)}`;
    const { page, texts } = await open(saved(turn([], assistant(markdown))));
    expect(await texts('.markdown :is(h4, strong, code, td, pre, s)')).toEqual([
      'Plan',
      'Pack',
      'a<b',
      'b',
      'let x = 1.50;',
    ]);
    expect(await page.locator('.markdown li').evaluateAll((items) => items.map(({ value }) => value))).toEqual([7, 9]);
    await page.getByTitle('Copy the whole message').click();
    await page.getByText('Copied').waitFor();
    expect(await clipboard(page)).toBe(markdown);
    await page.getByRole('button', { name: 'Source' }).click();
    await page.getByRole('button', { name: /^Show all/ }).click();
    expect(await texts('.part .text')).toEqual([markdown]);
  });

  test('Markdown loses no character of arithmetic, names, paths or tables', async () => {
    const literal = '2*3*4 = 24, 2**3**4, __init__.py, (*.ts,*.js), C:\\Users\\_x\\*.txt';
    const ragged = '| a |\n|---|\n| `x | y` |';
    const { texts } = await open(saved(turn([], assistant(`${literal}\n\n*yes* 这是**重要**的\n\n${ragged}`))));
    expect(await texts('.markdown :is(p:first-child, em, strong, pre)')).toEqual([literal, 'yes', '重要', ragged]);
  });

  test('turns are numbered as --live-from counts them, and each shows only what is new', async () => {
    const cached = turn([user('Hi')], assistant('Hello'), { attributes: { 'spanchain.source': 'cache' } });
    const embedding = chat({ attributes: { 'gen_ai.operation.name': 'embeddings' } });
    const { page, texts, press, tab, title, inView } = await open(saved(cached, embedding, orders(3)));
    expect(await texts('.row .number')).toEqual(['1', '2', '3']);
    await press(']', ']', ']', '[');
    expect([await title(), await texts('.message h3'), await texts('.is-result .text')]).toEqual([
      'Turn 2 gpt-4o',
      ['tool', 'assistant'],
      ['shipped 0'],
    ]);
    await tab('Conversation');
    expect(await texts('.turn-heading b, .message h3')).toEqual([
      ...['Turn 1', 'system', 'user', 'assistant'],
      ...['Turn 2', 'tool', 'assistant', 'Turn 3', 'tool', 'assistant'],
    ]);
    expect(await inView('.turn[aria-current=true] .message')).toBe(true);
    await press('f');
    expect(await page.locator('#details').boundingBox()).toMatchObject({ x: 0, width: SIZES[screen.size].width });
    await press('Escape');
    expect(await inView('#cursor')).toBe(true);
  });

  test('a cache finding has one badge, and opens on the characters that changed', async () => {
    const prompt = (at) => `${filler(300)}\nThe time is 10:0${at}.\n${filler(300)}`;
    const more = (at) => ({ events: at > 0 ? [finding('prompt_cache_miss', 'system', 0.01)] : [] });
    const { page, texts, tab, title, inView, openOnPhone } = await open(saved(orders(4, { prompt, more })), {
      hash: '#0000000000000001',
    });
    expect(await texts('.row .badge')).toEqual(['cache miss']);
    await tab('Attributes');
    await openOnPhone('Findings');
    await page.getByRole('button', { name: /prompt cache missed/ }).click();
    expect([await title(), await texts('.change :is(h3, del, ins)')]).toEqual([
      'Turn 2 gpt-4o',
      ['The system prompt changed since turn 1', '0', '1'],
    ]);
    expect(await inView('ins')).toBe(true);
    await page.getByRole('button', { name: /prompt cache missed/ }).press('Enter');
    expect(await texts('del, ins')).toEqual(['1', '2']);
  });

  test('an edit of the history is marked, and so is a cache miss between two runs of an agent', async () => {
    const [hello, more] = [assistant('Hello'), user('More')];
    const edited = agent('Bot', [
      turn([system('Day 1'), user('Hi'), assistant('Yes?'), user('My card is 4111')], hello),
      turn([system('Day 1'), user('Hi'), assistant('Yes?'), user('My card is hidden'), hello, more], assistant('Bye')),
    ]);
    const next = agent('Bot', [
      turn([system('Day 2'), user('New')], hello, { events: [finding('prompt_cache_miss', 'system')] }),
    ]);
    const { texts, press } = await open(saved(edited, next));
    expect(await texts('.change :is(h3, del, ins)')).toEqual(['The system prompt changed since turn 2', '1', '2']);
    await press('[');
    expect(await texts('.change :is(h3, del, ins)')).toEqual([
      'Message 4 (user) changed since turn 1',
      '4111',
      'hidden',
    ]);
  });

  test('the notice of missing content is in view, and true', async () => {
    const without = await open(saved(agent('Bot', [chat()])));
    expect(await without.texts('#no-content')).toEqual([expect.stringContaining('--capture-content')]);
    expect(await without.inView('#no-content')).toBe(true);
    const embedding = chat({ attributes: { 'gen_ai.operation.name': 'embeddings' } });
    const { texts } = await open(saved(embedding, orders(1)));
    expect(await texts('#no-content')).toEqual([expect.stringMatching(/^Only chat calls/)]);
  });

  test('messages that are spread over attributes read as a chat too', async () => {
    const tool = 'llm.output_messages.0.message.tool_calls.0.tool_call.function';
    const attributes = {
      ...{ 'openinference.span.kind': 'LLM', 'llm.output_messages.0.message.role': 'assistant' },
      ...{ 'llm.input_messages.0.message.role': 'user', 'llm.input_messages.0.message.content': 'Weather?' },
      ...{ [`${tool}.name`]: 'weather', [`${tool}.arguments`]: '{"city":"Oslo"}' },
    };
    const { texts } = await open(saved(span('ChatCompletion', attributes)));
    expect(await texts('.message h3, .part')).toEqual(['user', 'Weather?', 'assistant', 'weather{"city":"Oslo"}']);
  });

  test('a run that the first release saved opens', async () => {
    const { texts } = await open(readFileSync(new URL('../../runs/fixtures/v1-run.jsonl', import.meta.url), 'utf8'));
    expect((await texts('.row .number')).slice(0, 2)).toEqual(['1', '2']);
  });

  test('a run that the first release saved with content has every message', async () => {
    const file = new URL('../../runs/fixtures/v1-content.jsonl', import.meta.url);
    const { texts, tab, press } = await open(readFileSync(file, 'utf8'));
    await press('[');
    await tab('Tools 4');
    expect(await texts('#tools summary b')).toEqual(['find_order', 'list_payments', 'search_policy', 'refund']);
    await tab('Conversation 5');
    expect(await texts('.message > :first-child h3')).toEqual([
      ...['system', 'user', 'assistant'],
      ...Array(4).fill(['tool', 'assistant']).flat(),
    ]);
    expect(await texts('.is-call b')).toEqual(['find_order', 'list_payments', 'search_policy', 'refund', 'refund']);
    expect((await texts('.is-result'))[0]).toMatch(/"customer": 1234567890123456789,\s+"total": 49\.90,/);
    expect(await texts('.change ins')).toEqual(['2', '4', '6', '8']);
    expect((await texts('.markdown pre')).join()).toMatch(/^curl .* "Authorization: Bearer \$TOKEN"$/);
    expect(await texts('#panel .gap')).toEqual([]);
  });

  test("users' text stays text", async () => {
    const text = '</script><!--<script></body><img src=x onerror="console.log(1)"> $& &amp;';
    const message = { role: text, parts: [{ type: 'text', content: text }, call(text, text, text)] };
    const more = { model: text, tools: [{ name: text }], events: [finding(text, text, 1, text)], error: text };
    const run = agent(text, [turn([message], undefined, { ...more, attributes: { [text]: text } })]);
    const { page, texts, rows, tab, openOnPhone } = await open(saved(run));
    await openOnPhone('Findings');
    expect(await rows()).toEqual([text, text]);
    expect(await texts('.message h3, .markdown, .part b, .part .text, #findings li small')).toEqual(
      Array(5).fill(text),
    );
    for (const name of ['Tools', 'Attributes', 'Events', 'Cost']) {
      await tab(name);
      expect(await texts(name === 'Cost' ? '#costs .name' : 'dd, summary b')).toContain(text);
      expect(await page.locator('img').count()).toBe(0);
    }
  });

  test('Markdown loads nothing, links only to the web and to mail, and survives deep nesting', async () => {
    const unsafe = [
      '[a](javascript:alert(1))',
      '[b](data:text/html,x)',
      '[c](/events)',
      '![d](https://example.com/d.png)',
      '<b>e</b>',
    ];
    const safe = '[web](https://example.com/) <me@example.com>';
    const input = [user([...unsafe, safe].join(' ')), user(`${'>'.repeat(15_000)} deep`)];
    const { page, texts } = await open(saved(turn(input)));
    expect((await texts('.markdown'))[0]).toBe(`${unsafe.join(' ')} web me@example.com`);
    expect(await page.locator('a, img').evaluateAll((all) => all.map(({ href, rel }) => `${href} ${rel}`))).toEqual([
      'https://example.com/ noreferrer',
      'mailto:me@example.com noreferrer',
    ]);
    await page.getByRole('button', { name: /^Show all/ }).click();
    expect((await texts('.part'))[1]).toContain('> deep');
  });
}
