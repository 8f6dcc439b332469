import { log } from '../base/log.js';
import type { Project } from '../base/project.js';
import { withSortedKeys } from '../base/records.js';
import type { Lock, LockedServer, PinFiles } from '../lock/schema.js';
import { sourceKind } from '../lock/source.js';
import { referencesIn } from '../secrets/references.js';
import type { Resolve } from '../secrets/resolve.js';
import type { Pinned, ServerContext } from '../sources/source.js';

/** The lock, the secrets and the pins, as they were at one moment. */
export interface Sources {
  project: Project;
  lock: Lock;
  resolve: Resolve;
  /** Rejects for a server whose files are not those in the lock. */
  pinFiles(server: string): Promise<PinFiles>;
}

/** All that it takes to run one server of a lock. */
export interface ServerConfig {
  name: string;
  locked: LockedServer;
  /** Differs between two locks if the server has to restart. */
  identity: string;
  /** Fetches or builds what is pinned, once. After a failure, it tries again. */
  ready(): Promise<{ context: ServerContext; pinned: Pinned }>;
}

export function serverConfig(sources: Sources, name: string, locked: LockedServer, signal: AbortSignal): ServerConfig {
  const { project, lock, resolve } = sources;
  const { spec, pin } = locked;
  const progress = (step: string): void => log.info(`${name}: ${step}`);
  const context: ServerContext = { project, name, spec, registry: lock.registry, resolve, progress, signal };
  let ready: ReturnType<ServerConfig['ready']> | undefined;

  const prepare: ServerConfig['ready'] = async () => {
    const pinned = { pin, files: await sources.pinFiles(name) };
    if (!['url', 'builtin', 'command'].includes(sourceKind(spec))) {
      const { prepareServer } = await import('../sources/prepare.js');
      await prepareServer(context, pinned);
    }
    return { context: { ...context, progress: (step) => log.debug(`${name}: ${step}`) }, pinned };
  };

  return {
    name,
    locked,
    identity: identityOf(locked, lock.secrets),
    ready() {
      ready ??= prepare().catch((error) => {
        ready = undefined;
        throw error;
      });
      return ready;
    },
  };
}

function identityOf({ spec, pin, protocol }: LockedServer, secrets: Lock['secrets']): string {
  const { tools, prefix, timeout, idleTimeout, maxConcurrent, drift, ...running } = spec;
  const names = new Set(referencesIn(running).flatMap(({ kind, name }) => (kind === 'secret' ? name : [])));
  const used = Object.entries(secrets).filter(([entry]) => names.has(entry.split('@', 1)[0] ?? ''));
  return JSON.stringify(withSortedKeys([running, drift === 'follow', pin, protocol, Object.fromEntries(used)]));
}
