import type { ExposedTool } from '../catalog/catalog.js';
import type { Postings } from './postings.js';

/**
 * The index as one view sees it. Ranking reads the index through nothing else, so it gives what it would give if the
 * other tools had never been indexed.
 */
export class Selection {
  readonly tools: ExposedTool[];
  readonly documents: number[];
  readonly #postings: Postings;
  /** By document: its tool's place in `tools`, or -1. */
  readonly #places: Int32Array;

  constructor(postings: Postings, tools: ExposedTool[], documents: number[]) {
    this.#postings = postings;
    this.tools = tools;
    this.documents = documents;
    this.#places = new Int32Array(documents.reduce((a, b) => Math.max(a, b), 0) + 1).fill(-1);
    for (const [place, document] of documents.entries()) this.#places[document] = place;
  }

  toolOf(document: number): ExposedTool {
    return this.tools[this.#places[document] as number] as ExposedTool;
  }

  matches(term: string): [number, number][] {
    const { documents = [], frequencies = [] } = this.#postings.of(term) ?? {};
    return documents.flatMap((document, at): [number, number][] => {
      const place = this.#places[document] ?? -1;
      return place < 0 ? [] : [[place, frequencies[at] as number]];
    });
  }
}
