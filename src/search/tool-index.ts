import { setImmediate as nextTurn } from 'node:timers/promises';
import { components, count, create, insert, type Orama, search } from '@orama/orama';
import type { ExposedTool } from '../catalog/catalog.js';
import { documentOf, type Field } from './document.js';
import { Postings } from './postings.js';
import { type Question, rank } from './rank.js';
import { Selection } from './selection.js';
import { termsOf } from './words.js';

/** How long indexing may keep other requests waiting. */
const SLICE_MS = 1;

const SCHEMA = { name: 'string', server: 'string', description: 'string', parameters: 'string' } as const;

/** Searches one view. */
export type Finder = (question: Question) => Promise<ExposedTool[]>;

/** An Orama database of tools. Its tokenizer and index are replaced, as Orama's own count over every document. */
export class ToolIndex {
  readonly #postings = new Postings();
  readonly #database: Orama<typeof SCHEMA> = create({
    schema: SCHEMA,
    sort: { enabled: false },
    components: {
      tokenizer: { language: 'english', normalizationCache: new Map(), tokenize: termsOf },
      index: {
        ...components.index.createIndex(),
        insert: (_component, _store, field, _id, document, text, _type, _language, tokenizer) =>
          this.#postings.add(document, field as Field, tokenizer.tokenize(text as string)),
      },
    },
  });

  get size(): number {
    return count(this.#database);
  }

  /** Indexes those of the tools that are new, a slice at a time. */
  async finderFor(tools: ExposedTool[]): Promise<Finder> {
    const database = this.#database;
    const { idToInternalId } = database.internalDocumentIDStore;
    const documents: number[] = [];
    let sliceEnd = 0;
    for (const tool of tools) {
      if (performance.now() > sliceEnd) {
        await nextTurn();
        sliceEnd = performance.now() + SLICE_MS;
      }
      const document = documentOf(tool);
      if (!idToInternalId.has(document.id)) insert(database, document);
      documents.push(idToInternalId.get(document.id) as number);
    }
    const selection = new Selection(this.#postings, tools, documents);

    return async (question) => {
      if (!question.query) return [];
      const index = { ...database.index, search: () => rank(selection, question) };
      const { hits } = await search({ ...database, index }, { term: question.query, limit: question.limit });
      return hits.map(({ id }) => selection.toolOf(idToInternalId.get(id) as number));
    };
  }
}
