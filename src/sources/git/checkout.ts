import { existsSync } from 'node:fs';
import { mkdtemp, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { ensureDataDir } from '../../base/project.js';
import { checkoutId } from '../cache-ids.js';
import { openFolder } from '../detect/folder.js';
import type { ServerContext } from '../source.js';
import { CHECKOUTS, removeFolder } from '../workshop/folders.js';
import { submoduleAddress, submoduleAddresses } from './address.js';
import { accessFor, openRemote, withCommit } from './repository.js';
import { type Checkout, fullAllowance, writeTree } from './tree.js';

/** The folder that holds a commit's files and those of its submodules. It is fetched once and never changed. */
export async function checkOut(context: ServerContext, address: string, commit: string): Promise<string> {
  const folder = join(ensureDataDir(context.project, CHECKOUTS), checkoutId(context.spec, commit));
  if (existsSync(folder)) return folder;
  context.progress(`fetching ${commit.slice(0, 7)}`);
  const partial = await mkdtemp(`${folder}.`);
  try {
    const checkout = { top: partial, access: await accessFor(context, address), allowance: fullAllowance() };
    await exportCommit(checkout, address, commit, partial);
    await rename(partial, folder).catch((error: unknown) => {
      // Another process may have finished first.
      if (!existsSync(folder)) throw error;
    });
    return folder;
  } finally {
    await removeFolder(partial);
  }
}

async function exportCommit(checkout: Checkout, address: string, commit: string, folder: string): Promise<void> {
  const submodules = await withCommit(openRemote(address, checkout.access), commit, (gitdir) =>
    writeTree(checkout, { address, gitdir, commit, folder }),
  );
  const addresses = submoduleAddresses((await openFolder(folder, '.').text('.gitmodules')) ?? '');
  for (const [path, oid] of submodules) {
    // One that .gitmodules does not list was committed by accident, and a clone leaves it empty too.
    const listed = addresses.get(path);
    if (listed) await exportCommit(checkout, submoduleAddress(address, listed), oid, join(folder, path));
  }
}
