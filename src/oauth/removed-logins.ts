import { log } from '../base/log.js';
import type { Project } from '../base/project.js';
import { own } from '../base/records.js';
import { LOCAL_USER } from '../catalog/view.js';
import type { Lock } from '../lock/schema.js';
import { sharedRecords } from '../store/shared-records.js';
import { type LoginId, oauthOptionsOf } from './login.js';
import { listLogins, recordName, removeLogin } from './stored-logins.js';

/** How long a login waits for its server or user to be applied. */
const GRACE_MS = 7 * 86_400_000;

/** Deletes the logins of servers and users that the lock no longer has. */
export async function deleteRemovedLogins(project: Project, lock: Lock): Promise<void> {
  const early = await sharedRecords(project, 'early-logins');
  const awaited = await early.all();
  for (const id of await listLogins(project)) {
    const isEarly = awaited.has(recordName(id));
    const isKnown = isInLock(id, lock);
    if (isKnown && isEarly) await early.take(recordName(id));
    if (isKnown || isEarly) continue;
    await removeLogin(project, id);
    log.info(`Deleted a login to ${id.name} that the lock has no use for.`, { user: id.user });
  }
}

/** A new server needs its login before `apply` can lock it. */
export async function keepUntilApplied(project: Project, id: LoginId, lock: Lock | undefined): Promise<void> {
  if (!lock || !isInLock(id, lock))
    await (await sharedRecords(project, 'early-logins')).set(recordName(id), '', GRACE_MS);
}

/** Whether a manifest or lock can have a caller of this name. Who exists at an identity provider is not known here. */
export function hasUser({ keys, gateway: { sso } }: Pick<Lock, 'keys' | 'gateway'>, user: string): boolean {
  return (
    user === LOCAL_USER ||
    (sso !== undefined && user.startsWith(`${sso.issuer}#`)) ||
    Object.entries(keys).some(([name, key]) => (key.owner ?? name) === user)
  );
}

function isInLock({ name, user }: LoginId, lock: Lock): boolean {
  const spec = own(lock.servers, name)?.spec;
  const oauth = spec && oauthOptionsOf(spec);
  if (!oauth) return false;
  return oauth.per === 'user' ? user !== undefined && hasUser(lock, user) : user === undefined;
}
