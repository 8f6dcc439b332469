import { AsyncLocalStorage } from 'node:async_hooks';
import { join } from 'node:path';
import { codeOf, YusetuError } from '../base/errors.js';
import { ensureDataDir, type Project } from '../base/project.js';

/** A holder renews its claim while it lives, so the claim of one that was killed lapses after this long. */
const STALE_MS = 10_000;
const RETRY_MS = 50;
const PATIENCE_MS = 60_000;

/** The projects that the running task holds. */
const held = new AsyncLocalStorage<string[]>();

/** Runs `work` as the only writer of the project's files. Calls may nest. Others wait, so keep the work short. */
export async function withProjectLock<T>(project: Project, work: () => Promise<T>): Promise<T> {
  const holding = held.getStore() ?? [];
  if (holding.includes(project.root)) return work();
  const release = await claim(project);
  try {
    return await held.run([...holding, project.root], work);
  } finally {
    await release();
  }
}

async function claim(project: Project): Promise<() => Promise<void>> {
  const { lock } = await import('proper-lockfile');
  try {
    return await lock(join(ensureDataDir(project), 'writer'), {
      realpath: false,
      stale: STALE_MS,
      retries: { retries: PATIENCE_MS / RETRY_MS, factor: 1, minTimeout: RETRY_MS },
    });
  } catch (cause) {
    if (codeOf(cause) !== 'ELOCKED') throw cause;
    throw new YusetuError('PROJECT_BUSY', `Another yusetu command is writing to ${project.root}.`, {
      hint: 'Let it finish, then try again.',
      cause,
    });
  }
}
