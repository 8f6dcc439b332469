import { explain } from '../base/errors.js';
import { log } from '../base/log.js';
import type { Project } from '../base/project.js';
import { parseDuration } from '../base/units.js';
import { hasSharedDatabase } from '../store/database.js';
import { sharedRecords } from '../store/shared-records.js';
import { type Tally, Windows } from './windows.js';

/** After a failure the database is left alone for this long, so that calls do not each wait for it. */
const DATABASE_REST_MS = 10_000;

/** Counts calls against `rateLimit`: in memory, or in PostgreSQL where replicas share one. */
export class RateLimiter {
  readonly #project: Project;
  readonly #isShared = hasSharedDatabase();
  readonly #local = new Windows();
  #restUntil = 0;

  constructor(project: Project) {
    this.#project = project;
  }

  /** Counts one call. Gives 0 if it may go ahead, and otherwise the milliseconds until one may. */
  admit(callerId: string, rateLimit: string): number | Promise<number> {
    const { calls, periodMs } = parseRate(rateLimit);
    const name = `${rateLimit} ${callerId}`;
    const wait = ({ count, remainingMs }: Tally): number => (count <= calls ? 0 : Math.max(1, Math.ceil(remainingMs)));
    const here = this.#local.add(name, periodMs);
    if (!this.#isShared || Date.now() < this.#restUntil) return wait(here);
    return this.#addShared(name, periodMs).then((everywhere) => wait(everywhere ?? here));
  }

  async #addShared(name: string, periodMs: number): Promise<Tally | undefined> {
    try {
      return await (await sharedRecords(this.#project, 'rates')).add(name, 1, periodMs);
    } catch (error) {
      if (Date.now() >= this.#restUntil) log.warn(`Rate limits hold for each replica alone for now: ${explain(error)}`);
      this.#restUntil = Date.now() + DATABASE_REST_MS;
      return undefined;
    }
  }
}

/** Takes what the schema allows: `100/m`, `5/10s`, `1000/day`. */
function parseRate(rateLimit: string): { calls: number; periodMs: number } {
  const [, calls, times, unit] = /^(\d+)\/(\d*)(\w)/.exec(rateLimit) ?? [];
  return { calls: Number(calls), periodMs: parseDuration(`${times || 1}${unit}`) };
}
