const CLOTHES = { rain: 'a raincoat and boots', sun: 'a hat and a light shirt', snow: 'a down jacket and gloves' };

/** Acts as the model for the scripted provider: it reads the conversation so far, and takes the next step. */
export function weatherReply({ body: { messages, tools } }) {
  const question = messages.find(({ role }) => role === 'user').content;
  if (!tools) return { text: CLOTHES[/(\w+)\?$/.exec(question)?.[1]] ?? 'a light jacket' };

  const results = messages.filter(({ role }) => role === 'tool').map(({ content }) => JSON.parse(content));
  const cities = question.match(/(?<=\b(?:in|and) )\p{Lu}\p{L}+/gu) ?? [];
  if (cities.length === 0) return { text: 'Which city will you be in?' };
  if (results.length === 0) return callTool('get_forecast', 'city', cities);

  const forecasts = results.filter(({ sky }) => sky);
  const skies = forecasts.map(({ sky }) => sky);
  if (skies.length > 0 && results.length === cities.length) return callTool('suggest_clothes', 'sky', skies);

  const clothes = new Set(results.flatMap((result) => result.clothes ?? []));
  const sentences = [
    ...forecasts.map(({ city, sky, celsius }) => `${city} will have ${sky} at ${celsius} °C.`),
    ...results.flatMap(({ error }) => (error ? `${error}.` : [])),
    ...[...clothes].map((advice) => `Pack ${advice}.`),
  ];
  return { text: sentences.join(' ').split(/(?= )/) };
}

function callTool(name, parameter, values) {
  const toolCalls = values.map((value, index) => ({ id: `${name}_${index}`, name, arguments: { [parameter]: value } }));
  return { toolCalls };
}
