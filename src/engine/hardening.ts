import type { ContainerCreateOptions, HostConfig } from 'dockerode';

const MAX_PROCESSES = 512;

/** The options that every container of a server starts from. */
export function hardened(memory: number, { HostConfig, ...options }: ContainerCreateOptions): ContainerCreateOptions {
  const confinement: HostConfig = {
    CapDrop: ['ALL'],
    ReadonlyRootfs: true,
    NetworkMode: 'none',
    Memory: memory,
    MemorySwap: memory,
    PidsLimit: MAX_PROCESSES,
    ...HostConfig,
    SecurityOpt: ['no-new-privileges', ...(HostConfig?.SecurityOpt ?? [])],
  };
  return { ...options, HostConfig: confinement };
}
