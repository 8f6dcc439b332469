import type { HostConfig } from 'dockerode';
import type { ServerSpec } from '../../lock/schema.js';
import { Allowlist } from './allowlist.js';
import type { BlockedConnections } from './blocked.js';
import { nodePreload, type RelayRequest, startRelay } from './relay.js';

/** The network that one server's container is given. */
export interface Network {
  options: HostConfig;
  /** The server's variables, with those that help it to use this network. */
  environment(own: Record<string, string>): Record<string, string>;
  readStderr(chunk: Buffer): void;
  /** Resolves if it stops working. */
  lost?: Promise<unknown>;
  close(): Promise<void>;
}

export async function openNetwork(
  setting: NonNullable<ServerSpec['network']>,
  { blocked, ...request }: Omit<RelayRequest, 'allowlist'> & { blocked: BlockedConnections },
): Promise<Network> {
  if (!Array.isArray(setting)) {
    const options = { NetworkMode: setting === 'all' ? undefined : 'none' };
    return { options, environment: (own) => own, readStderr: () => {}, close: async () => {} };
  }
  const allowlist = new Allowlist(setting, blocked);
  const relay = await startRelay({ ...request, allowlist });
  return {
    options: {
      NetworkMode: `container:${relay.id}`,
      // Only the user namespace that owns a network may mount its /sys.
      UsernsMode: request.userns && `container:${relay.id}`,
      // Podman ignores `Dns` where there is no network. With an empty file, every resolver asks 127.0.0.1.
      Binds: request.engine.kind === 'podman' ? ['/dev/null:/etc/resolv.conf:ro'] : [],
    },
    environment: (own) => ({
      ...allowlist.variables,
      ...own,
      NODE_OPTIONS: `${nodePreload()} ${own.NODE_OPTIONS ?? ''}`,
    }),
    readStderr: (chunk) => allowlist.readReports(chunk.toString()),
    lost: relay.ended,
    close: relay.stop,
  };
}
