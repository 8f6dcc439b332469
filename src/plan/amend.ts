import type { Project } from '../base/project.js';
import { withProjectLock } from '../lock/exclusive.js';
import { readLock } from '../lock/read.js';
import type { Lock } from '../lock/schema.js';
import { writeLock } from '../lock/write.js';
import { forgetRemovedLogins } from './logins.js';

/** Makes one change to the lock, and applies no other pending edit. Before the first `apply` it does nothing. */
export function amendLock(project: Project, change: (lock: Lock) => Lock): Promise<void> {
  return withProjectLock(project, async () => {
    const lock = await readLock(project);
    if (!lock) return;
    const amended = change(lock);
    await writeLock(project, amended);
    await forgetRemovedLogins(project, lock, amended);
  });
}
