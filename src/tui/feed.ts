import { stat } from 'node:fs/promises';
import type { Project } from '../base/project.js';
import { requireLock } from '../lock/read.js';
import { readNewest } from '../store/audit/read.js';
import { type Database, openDatabase } from '../store/database.js';
import { callRow, serverRows, toolRows } from './rows.js';
import type { Lists } from './state.js';

const CALLS_KEPT = 500;

/** The lists, kept up with the lock and the audit store. */
export class Feed {
  readonly lists: Lists = { Servers: [], Tools: [], Calls: [] };
  readonly #project: Project;
  #lockVersion: string | undefined;
  #database: Database | undefined;

  constructor(project: Project) {
    this.#project = project;
  }

  async readLock(): Promise<void> {
    const file = await stat(this.#project.lockPath).catch(() => undefined);
    const version = `${file?.ino} ${file?.mtimeMs} ${file?.size}`;
    if (version === this.#lockVersion) return;
    const lock = await requireLock(this.#project);
    Object.assign(this.lists, { Servers: serverRows(lock), Tools: toolRows(lock) });
    this.#lockVersion = version;
  }

  async readCalls(): Promise<void> {
    this.#database ??= await openDatabase(this.#project);
    const [newest] = await readNewest(this.#database, {}, 1);
    if (newest && String(newest.id) === this.lists.Calls[0]?.id) return;
    this.lists.Calls = (await readNewest(this.#database, {}, CALLS_KEPT)).map(callRow);
  }

  async close(): Promise<void> {
    await this.#database?.close();
  }
}
