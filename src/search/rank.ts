import type { Selection } from './selection.js';
import { termsOf } from './words.js';

const K1 = 1.2;
const MAX_QUERY_LENGTH = 2000;

export interface Question {
  query: string;
  limit: number;
  /** Only this server's tools. */
  server?: string;
}

/** The best documents with their scores, by BM25F. */
export function rank(selection: Selection, { query, limit, server }: Question): [number, number][] {
  const { tools, documents } = selection;
  const scores = new Map<number, number>();
  for (const term of new Set(termsOf(query.slice(0, MAX_QUERY_LENGTH)))) {
    const matches = selection.matches(term);
    const rarity = Math.log(1 + (tools.length - matches.length + 0.5) / (matches.length + 0.5));
    for (const [place, frequency] of matches)
      scores.set(place, (scores.get(place) ?? 0) + (rarity * frequency) / (frequency + K1));
  }
  return [...scores]
    .filter(([place]) => server === undefined || tools[place]?.server === server)
    .sort((a, b) => b[1] - a[1] || a[0] - b[0])
    .slice(0, limit)
    .map(([place, score]) => [documents[place] as number, score]);
}
