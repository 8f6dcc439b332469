import { spawnSync } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { vi } from 'vitest';
import { findProgram } from './programs.js';
import { start, tempDir } from './project.js';

/** For `describeWith`. */
export const podman = { podman: findProgram('podman') };

/** A Podman service with a store of its own, holding copies of these images of the Docker engine. */
export async function startPodman(images: string[]) {
  const dir = tempDir();
  const env = { CONTAINERS_CONF: join(dir, 'containers.conf'), CONTAINERS_STORAGE_CONF: join(dir, 'storage.conf') };
  writeFileSync(env.CONTAINERS_CONF, `[engine]\ntmp_dir = "${dir}/tmp"\nevents_logger = "file"\n`);
  writeFileSync(
    env.CONTAINERS_STORAGE_CONF,
    `[storage]\ndriver = "overlay"\ngraphroot = "${dir}/root"\nrunroot = "${dir}/run"\n` +
      // Otherwise the store is left mounted, and its folder cannot be removed.
      '[storage.options.overlay]\nskip_mount_home = "true"\n',
  );
  const socket = join(dir, 'podman.sock');
  // Podman leaves a file named oom in its working folder when a container runs out of memory.
  const service = start('podman', ['system', 'service', '--time=0', `unix://${socket}`], { env, cwd: dir });
  await vi.waitUntil(() => existsSync(socket), 30_000);
  for (const image of images) {
    const loaded = await start('sh', ['-c', 'docker save "$0" | podman load', image], { env }).done;
    if (loaded.code !== 0) throw new Error(loaded.stderr);
  }
  return {
    address: `unix://${socket}`,
    env,
    async stop() {
      spawnSync('podman', ['rm', '--all', '--force', '--time=0'], { env: { ...process.env, ...env } });
      await service.stop();
    },
  };
}
