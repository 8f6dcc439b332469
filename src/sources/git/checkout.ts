import { existsSync } from 'node:fs';
import { mkdtemp, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { ensureDataDir } from '../../base/project.js';
import { openFolder } from '../detect/folder.js';
import type { ServerContext } from '../source.js';
import { CHECKOUTS, removeFolder } from '../workshop/folders.js';
import { submoduleAddress, submoduleAddresses } from './address.js';
import type { Access } from './remote.js';
import { accessFor, openRemote, withCommit } from './repository.js';
import { type Allowance, fullAllowance, writeTree } from './tree.js';

/** The folder that holds a commit's files and those of its submodules. It is fetched once and never changed. */
export async function checkOut(context: ServerContext, address: string, commit: string): Promise<string> {
  const folder = join(ensureDataDir(context.project, CHECKOUTS), commit);
  if (existsSync(folder)) return folder;
  context.progress(`fetching ${commit.slice(0, 7)}`);
  const partial = await mkdtemp(`${folder}.`);
  try {
    await exportCommit(address, commit, partial, await accessFor(context, address), fullAllowance());
    await rename(partial, folder).catch((error: unknown) => {
      // Another process may have finished first.
      if (!existsSync(folder)) throw error;
    });
    return folder;
  } finally {
    await removeFolder(partial);
  }
}

async function exportCommit(
  address: string,
  commit: string,
  folder: string,
  access: Access,
  allowance: Allowance,
): Promise<void> {
  const submodules = await withCommit(openRemote(address, access), commit, (gitdir) =>
    writeTree({ address, gitdir, commit, folder, allowance, signal: access.signal }),
  );
  const addresses = submoduleAddresses((await openFolder(folder, '.').text('.gitmodules')) ?? '');
  for (const [path, oid] of submodules) {
    // One that .gitmodules does not list was committed by accident, and a clone leaves it empty too.
    const listed = addresses.get(path);
    if (listed) await exportCommit(submoduleAddress(address, listed), oid, join(folder, path), access, allowance);
  }
}
