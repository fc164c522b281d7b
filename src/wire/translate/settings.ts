import type { LLMConfig } from '../../core/model.js';
import { factsOf } from '../../core/models/table.js';

const SAMPLING = ['temperature', 'topP', 'topK', 'frequencyPenalty', 'presencePenalty'] as const;

/** The settings for `model`. Any that it rejects are left out, and added to `dropped`. */
export function fitSettings(
  given: LLMConfig,
  model: string,
  dropped: Set<string>,
  lacking: readonly (keyof LLMConfig)[] = [],
): LLMConfig {
  const { maxOutputTokens = Infinity, highestTemperature = 2, fixedSampling, oneSampler } = factsOf(model);
  const config = { ...given, model };
  const second = oneSampler && config.temperature !== undefined ? (['topP'] as const) : [];
  for (const setting of [...lacking, ...(fixedSampling ? SAMPLING : second)]) {
    if (config[setting] !== undefined) dropped.add(setting);
    delete config[setting];
  }
  if (config.temperature !== undefined) config.temperature = Math.min(config.temperature, highestTemperature);
  if (config.maxTokens !== undefined) config.maxTokens = Math.min(config.maxTokens, maxOutputTokens);
  return config;
}
