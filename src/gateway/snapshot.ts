import { digest } from '../base/digest.js';
import { readText, withUnixNewlines } from '../base/files.js';
import type { Project } from '../base/project.js';
import { readPinFiles } from '../lock/pins.js';
import { parseLock, requireLockText } from '../lock/read.js';
import type { PinFiles } from '../lock/schema.js';
import type { Resolve } from '../secrets/resolve.js';
import { createResolver } from '../secrets/resolver.js';
import type { Sources } from '../upstream/server-config.js';

/** All that the gateway serves from. The manifest is no part of it. */
export interface Snapshot extends Sources {
  /** Of the lock's text. */
  digest: string;
  /** Every server's pin files are the ones in the lock. If not, a checkout may be half-way. */
  complete: boolean;
}

/** Fails only for the lock. A problem with the secrets or pins fails just the servers that need them, when they do. */
export async function readSnapshot(project: Project): Promise<Snapshot> {
  const text = await requireLockText(project);
  const lock = parseLock(text, project.lockPath);
  const pins = new Map<string, Promise<PinFiles>>();
  for (const [name, { pin }] of Object.entries(lock.servers)) pins.set(name, readPinFiles(project, name, pin));
  const secretsText = readText(project.secretsPath);
  const outcomes = await Promise.allSettled([secretsText, ...pins.values()]);

  const origin = project.secretsPath;
  const resolver = secretsText.then((secrets) =>
    createResolver({ secretsText: secrets, origin, locked: lock.secrets }),
  );
  const withoutSecrets = createResolver({ secretsText: undefined, origin, locked: lock.secrets });
  resolver.catch(() => {});
  const resolve: Resolve = async (value, user) =>
    (JSON.stringify(value ?? null).includes('${secret:') ? await resolver : withoutSecrets)(value, user);

  return {
    project,
    lock,
    digest: digest(withUnixNewlines(text)),
    complete: outcomes.every(({ status }) => status === 'fulfilled'),
    resolve,
    pinFiles: async (server) => (await pins.get(server)) ?? {},
  };
}
