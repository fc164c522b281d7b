import { computed, signal } from '@preact/signals';
import { searchSource } from '../../../runs/transcript/search-pattern.js';

export const query = signal('');

export const searchWords = computed(() => query.value.match(/\S+/g) ?? []);

export const patternFor = (word: string): RegExp => new RegExp(searchSource(word), 'i');

/** Matches any word of the search. */
export const searchPattern = computed(() => {
  const longestFirst = searchWords.value.toSorted((a, b) => b.length - a.length);
  return longestFirst.length > 0 ? new RegExp(longestFirst.map(searchSource).join('|'), 'gi') : undefined;
});

export const hasMatch = (text: string): boolean =>
  searchPattern.value !== undefined && text.search(searchPattern.value) >= 0;
