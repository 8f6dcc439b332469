import { existsSync } from 'node:fs';
import { Flags } from '@oclif/core';
import { YusetuError } from '../base/errors.js';
import { readText } from '../base/files.js';
import type { Project } from '../base/project.js';
import { own } from '../base/records.js';
import { requireLock } from '../lock/read.js';
import type { Lock, ServerSpec } from '../lock/schema.js';
import { readManifest } from '../manifest/read.js';
import { type LoginTarget, oauthOptionsOf, resolveTarget } from '../oauth/login.js';
import { hasUser } from '../oauth/removed-logins.js';
import { createResolver } from '../secrets/resolver.js';

export const userFlag = Flags.string({
  helpValue: 'USER',
  description:
    'Whose login it is, for a server with `per: user`. Default: your own at this machine, which `apply` uses.',
});

/** The login that a command's arguments mean. */
export async function findLoginTarget(project: Project, name: string, user: string | undefined): Promise<LoginTarget> {
  const declared = await readDeclarations(project);
  const spec = own(declared.servers, name);
  if (!spec) {
    const names = Object.entries(declared.servers).flatMap(([other, spec]) => (spec.oauth ? other : []));
    throw new YusetuError('NO_SUCH_SERVER', `There is no server named ${name}.`, {
      hint: `Servers that use OAuth: ${names.join(', ') || 'none'}.`,
    });
  }
  if (user !== undefined && spec.oauth && oauthOptionsOf(spec)?.per !== 'user') {
    throw new YusetuError('SHARED_LOGIN', `Everyone shares one login to ${name}, so --user does not apply.`, {
      hint: 'For a login each, give the server `oauth: { per: user }`.',
    });
  }
  if (user !== undefined && !hasUser(declared, user)) {
    throw new YusetuError('NO_SUCH_USER', `There is no user named ${user}.`, {
      hint: "A user is a key's owner, the name of a key with no owner, or ISSUER#SUBJECT from single sign-on.",
    });
  }
  const resolve = createResolver({ secretsText: await readText(project.secretsPath), origin: project.secretsPath });
  return resolveTarget({ project, name, spec, resolve }, user);
}

/** The manifest, as a new server is not locked until it has a login. A host that only serves may have just the lock. */
async function readDeclarations(
  project: Project,
): Promise<Pick<Lock, 'keys' | 'gateway'> & { servers: Record<string, ServerSpec> }> {
  if (existsSync(project.manifestPath) || !existsSync(project.lockPath)) return readManifest(project);
  const lock = await requireLock(project);
  return { ...lock, servers: Object.fromEntries(Object.entries(lock.servers).map(([name, { spec }]) => [name, spec])) };
}
