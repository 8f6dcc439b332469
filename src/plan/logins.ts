import { messageOf } from '../base/errors.js';
import { log } from '../base/log.js';
import type { Project } from '../base/project.js';
import type { Lock } from '../lock/schema.js';

/** Deletes the OAuth logins of servers and users that a new lock lacks. The lock stands even if the database is away. */
export async function forgetRemovedLogins(project: Project, before: Lock, after: Lock): Promise<void> {
  if (![before, after].some(({ servers }) => Object.values(servers).some(({ spec }) => spec.oauth))) return;
  const { deleteRemovedLogins } = await import('../oauth/removed-logins.js');
  await deleteRemovedLogins(project, after).catch((error) => {
    log.warn(`Logins that are no longer needed could not be deleted: ${messageOf(error)}`);
  });
}
