import { explain, YusetuError } from '../base/errors.js';
import { log } from '../base/log.js';
import { parseDuration } from '../base/units.js';
import { removeVolumesOf } from '../engine/temporary-volumes.js';
import { Instance, type InstanceHost } from './instance.js';
import type { Tenant } from './reach.js';
import { type ServerConfig, type Sources, serverConfig } from './server-config.js';

const PARALLEL_BUILDS = 3;

/** Every copy of every server in the lock. */
export class Pool {
  /** Why a server could not be fetched or built. */
  readonly buildProblems = new Map<string, Error>();
  readonly #host: InstanceHost;
  readonly #closing = new AbortController();
  /** By server, then by tenant. */
  readonly #instances = new Map<string, Map<string, Instance>>();
  /** Those that have left the lock or lost their tenant, while their calls finish. */
  readonly #leaving = new Set<Instance>();
  #configs = new Map<string, ServerConfig>();
  #maxProcesses = 0;
  #driftIntervalMs = 0;

  constructor(host: Omit<InstanceHost, 'makeRoom'>) {
    this.#host = { ...host, makeRoom: (instance) => this.#makeRoom(instance) };
  }

  /** Takes on a lock, at once. Nothing is fetched or started. */
  configure(sources: Sources): void {
    const { servers, gateway } = sources.lock;
    const enabled = Object.entries(servers).filter(([, { spec }]) => spec.enabled);
    this.#configs = new Map(
      enabled.map(([name, locked]) => [name, serverConfig(sources, name, locked, this.#closing.signal)]),
    );
    this.#maxProcesses = gateway.maxProcesses;
    this.#driftIntervalMs = parseDuration(gateway.driftInterval);
    for (const instance of this.all()) {
      const config = this.#configs.get(instance.config.name);
      if (config?.locked.spec.share === instance.config.locked.spec.share) instance.reconfigure(config);
      else this.#remove(instance);
    }
  }

  /** Fetches or builds all that is pinned, so that no first call has to. A server that fails does so alone. */
  async prepare(): Promise<void> {
    const queue = this.#configs.values();
    const work = async (): Promise<void> => {
      for (const config of queue) {
        try {
          await config.ready();
          this.buildProblems.delete(config.name);
        } catch (error) {
          if (this.#closing.signal.aborted) continue;
          this.buildProblems.set(config.name, error as Error);
          const output = error instanceof YusetuError ? error.output : undefined;
          log.error(`Server ${config.name} cannot be prepared. ${explain(error)}`, { output });
        }
      }
    };
    await Promise.all(Array.from({ length: PARALLEL_BUILDS }, work));
  }

  /** The tenant's copy of a server, which is not started before its first request. */
  instance(server: string, tenant: Tenant): Instance {
    const existing = this.find(server, tenant.id);
    if (existing) return existing;
    const config = this.#configs.get(server);
    if (!config) throw new YusetuError('NO_SERVER', `Server ${server} is no longer in the lock.`);
    const instance = new Instance(config, tenant, this.#host);
    this.#instances.set(server, (this.#instances.get(server) ?? new Map()).set(tenant.id, instance));
    return instance;
  }

  find(server: string, tenantId: string): Instance | undefined {
    return this.#instances.get(server)?.get(tenantId);
  }

  of(server: string): Instance[] {
    return [...(this.#instances.get(server)?.values() ?? [])];
  }

  all(): Instance[] {
    return [...this.#instances.values()].flatMap((tenants) => [...tenants.values()]);
  }

  /** Ends all copies of a tenant that will not come back. */
  release(tenantId: string): void {
    const instances = [...this.#instances.values()].flatMap((tenants) => tenants.get(tenantId) ?? []);
    if (instances.length > 0)
      Promise.all(instances.map((each) => this.#remove(each))).then(() => removeVolumesOf(tenantId));
  }

  tick(now: number): void {
    for (const instance of this.all()) instance.tick(now, this.#driftIntervalMs);
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.all([...this.all(), ...this.#leaving].map((instance) => instance.close(true)));
  }

  #remove(instance: Instance): Promise<void> {
    this.#instances.get(instance.config.name)?.delete(instance.tenant.id);
    this.#leaving.add(instance);
    return instance.close(false).finally(() => this.#leaving.delete(instance));
  }

  #makeRoom(newcomer: Instance): void {
    const isProcess = ({ config }: Instance): boolean => config.locked.protocol.transport === 'stdio';
    if (!isProcess(newcomer)) return;
    const up = this.all().filter(
      (each) => each !== newcomer && isProcess(each) && /^(running|starting)$/.test(each.state),
    );
    const idle = up.filter((each) => each.state === 'running' && !each.busy).sort((a, b) => a.lastUsed - b.lastUsed);
    const excess = up.length + 1 - this.#maxProcesses;
    if (excess > idle.length) {
      throw new YusetuError('NO_ROOM', `All ${this.#maxProcesses} server processes that may run at once are busy.`, {
        hint: 'Try again, or raise gateway.maxProcesses.',
      });
    }
    for (const instance of idle.slice(0, Math.max(excess, 0))) instance.stop();
  }
}
