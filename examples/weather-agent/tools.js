import { setTimeout as sleep } from 'node:timers/promises';
import { wrapTool } from 'spanchain';

/** Made up, so that the example needs no weather service. */
const FORECASTS = new Map([
  ['oslo', { sky: 'rain', celsius: 7 }],
  ['bergen', { sky: 'rain', celsius: 9 }],
  ['lisbon', { sky: 'sun', celsius: 24 }],
  ['nairobi', { sky: 'cloud', celsius: 21 }],
  ['sapporo', { sky: 'snow', celsius: -4 }],
]);
const LOOKUP_MS = 40;

export function createTools(client, model) {
  async function getForecast({ city }) {
    await sleep(LOOKUP_MS);
    const forecast = FORECASTS.get(city.trim().toLowerCase());
    if (!forecast) throw new RangeError(`There is no forecast for ${city}`);
    return { city, ...forecast };
  }

  /** Asks the model. Cities with the same weather make the same request, which a cache can answer. */
  async function suggestClothes({ sky }) {
    const { choices } = await client.chat.completions.create({
      model,
      messages: [{ role: 'user', content: `In a few words, what should I wear in ${sky}?` }],
    });
    return { clothes: choices[0].message.content };
  }

  return [
    tool('get_forecast', "Tomorrow's weather in a city", { city: { type: 'string' } }, getForecast),
    tool('suggest_clothes', 'What to wear under a sky from a forecast', { sky: { type: 'string' } }, suggestClothes),
  ];
}

function tool(name, description, properties, run) {
  const parameters = { type: 'object', properties, required: Object.keys(properties) };
  return { definition: { name, description, parameters }, run: wrapTool({ name }, run) };
}
