const ANSWER = 'It rains in Oslo.';
const usage = { inputTokens: 40, outputTokens: 10 };

/** Acts as the model: takes a handoff if one is offered, or else asks for the weather once, and then answers. */
export function reply({ path, body, text }) {
  const hasWeather = text.includes('rain');
  if (path.endsWith('/converse')) return converse(hasWeather);
  const tools = (body.tools ?? []).map((tool) => tool.name ?? tool.function.name);
  const handoff = tools.find((name) => name.startsWith('transfer_to_'));
  if (handoff) return { toolCalls: [{ name: handoff }], usage };
  if (hasWeather) return { text: ANSWER, usage };
  return { toolCalls: [{ name: 'weather', arguments: { city: 'Oslo' } }], usage };
}

function converse(hasWeather) {
  const toolUse = { toolUseId: 'call_1', name: 'weather', input: { city: 'Oslo' } };
  const body = {
    output: { message: { role: 'assistant', content: [hasWeather ? { text: ANSWER } : { toolUse }] } },
    stopReason: hasWeather ? 'end_turn' : 'tool_use',
    usage,
  };
  return { raw: { headers: { 'content-type': 'application/json' }, chunks: [JSON.stringify(body)] } };
}
