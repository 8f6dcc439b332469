import fs, { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, symlink, writeFile } from 'node:fs/promises';
import { join, posix } from 'node:path';
import git from 'isomorphic-git';
import { codeOf, YusetuError } from '../../base/errors.js';
import { ensureDataDir } from '../../base/project.js';
import type { ServerContext } from '../source.js';
import { CHECKOUTS, removeFolder } from '../workshop/folders.js';
import { submoduleAddress } from './address.js';
import type { Access } from './remote.js';
import { accessFor, openRemote, withCommit } from './repository.js';

/** Names that would leave the folder, or plant a repository whose hooks Git would run. */
const UNSAFE_NAME = /^(\.{0,2}|\.git[. ]*|git~1)$|[/\\]/i;

/** The folder that holds a commit's files and those of its submodules. It is fetched once and never changed. */
export async function checkOut(context: ServerContext, address: string, commit: string): Promise<string> {
  const folder = join(ensureDataDir(context.project, CHECKOUTS), commit);
  if (existsSync(folder)) return folder;
  context.progress(`fetching ${commit.slice(0, 7)}`);
  const partial = await mkdtemp(`${folder}.`);
  try {
    await exportCommit(address, commit, partial, await accessFor(context, address));
    await rename(partial, folder).catch((error: unknown) => {
      // Another process may have finished first.
      if (!existsSync(folder)) throw error;
    });
    return folder;
  } finally {
    await removeFolder(partial);
  }
}

async function exportCommit(address: string, commit: string, folder: string, access: Access): Promise<void> {
  await withCommit(openRemote(address, access), commit, async (gitdir) => {
    const repository = { fs, gitdir, cache: {} };
    const submodules = new Map<string, string>();
    const read = async (oid: string, filepath?: string): Promise<Buffer> =>
      Buffer.from((await git.readBlob({ ...repository, oid, filepath })).blob);

    // Nothing that exists is written to, so no entry can pass through a link that an earlier one made.
    const writeTree = async (tree: string, parent: string): Promise<void> => {
      for (const { path: name, type, mode, oid } of (await git.readTree({ ...repository, oid: tree })).tree) {
        access.signal?.throwIfAborted();
        if (UNSAFE_NAME.test(name)) throw unusable(address, `a file named "${name}"`);
        const path = posix.join(parent, name);
        const target = join(folder, path);
        if (type !== 'blob') await mkdir(target);
        else if (mode === '120000') await symlink(await read(oid), target);
        else await writeFile(target, await read(oid), { flag: 'wx', mode: mode === '100755' ? 0o755 : 0o644 });
        if (type === 'tree') await writeTree(oid, path);
        if (type === 'commit') submodules.set(path, oid);
      }
    };
    await writeTree(commit, '').catch((error: unknown) => {
      throw codeOf(error) === 'EEXIST' ? unusable(address, 'two names that this file system takes for one') : error;
    });

    if (submodules.size === 0) return;
    const addresses = submoduleAddresses(String(await read(commit, '.gitmodules').catch(() => '')));
    for (const [path, oid] of submodules) {
      // One that .gitmodules does not list was committed by accident, and a clone leaves it empty too.
      const listed = addresses.get(path);
      if (listed) await exportCommit(submoduleAddress(address, listed), oid, join(folder, path), access);
    }
  });
}

/** The addresses in a `.gitmodules` file, by path. */
export function submoduleAddresses(text: string): Map<string, string> {
  return new Map(
    text.split(/^[ \t]*\[/m).flatMap((section) => {
      const [path, url] = ['path', 'url'].map((key) =>
        section.match(new RegExp(`^[ \\t]*${key}[ \\t]*=[ \\t]*"?([^"#;\\r\\n]+)`, 'im'))?.[1]?.trim(),
      );
      return path && url ? [[path, url] as const] : [];
    }),
  );
}

function unusable(address: string, what: string): YusetuError {
  return new YusetuError('BAD_REPOSITORY', `${address} cannot be checked out: it has ${what}.`);
}
