import { constants, type Stats } from 'node:fs';
import { type FileHandle, mkdir, open, readlink, realpath, stat } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { codeOf, YusetuError } from '../../base/errors.js';

/** These show the gateway's own environment and memory as files. */
const SYSTEM_PATHS = ['/proc', '/sys', '/dev/fd'];

/** A folder inside the root, held open. */
export interface Folder {
  /** Where it is, with no links. */
  path: string;
  /** A path to it that stays right when a link takes its place or that of a folder above it. */
  anchor: string;
}

/** The served folder, and the one judge of what may be reached. It is made for each call, as files come and go. */
export interface Root {
  path: string;
  privatePaths: string[];
  /** A hard link gives a private file a second path. */
  privateFiles: Stats[];
}

export async function rootAt(path: string, privatePaths: string[]): Promise<Root> {
  const spellings = privatePaths.flatMap((each) => [withoutLinks(each), withoutLinksAbove(each)]);
  const found = await Promise.all(privatePaths.map((each) => stat(each).catch(() => [])));
  return {
    path: await realpath(path),
    privatePaths: [...SYSTEM_PATHS, ...(await Promise.all(spellings))].map(folded),
    privateFiles: found.flat(),
  };
}

/** Where a caller's path leads, whether or not anything is there. With `follow: false`, a last link is the place. */
export async function locate(root: Root, path: string, { follow = true } = {}): Promise<string> {
  const named = resolve(root.path, path);
  checkReachable(root, named);
  const place = await (follow || named === root.path ? withoutLinks(named) : withoutLinksAbove(named));
  checkReachable(root, place);
  return place;
}

/** Works in a folder that {@link locate} gave, or that was found in another. */
export async function inFolder<T>(root: Root, path: string, work: (folder: Folder) => Promise<T>): Promise<T> {
  if (process.platform !== 'linux') {
    checkReachable(root, await realpath(path));
    return work({ path, anchor: path });
  }
  // Node has no openat(2). A path through the descriptor does the same, and says where the open really led.
  const handle = await open(path, constants.O_RDONLY | constants.O_DIRECTORY);
  try {
    const anchor = `/proc/self/fd/${handle.fd}`;
    const actual = await readlink(anchor);
    checkReachable(root, actual);
    return await work({ path: actual, anchor });
  } finally {
    await handle.close();
  }
}

/** Works on a place through its folder. `entry` is the path to use, and no operation on it may follow a link. */
export function atEntry<T>(root: Root, place: string, work: (entry: string) => Promise<T>): Promise<T> {
  if (place === root.path) throw new YusetuError('NOT_A_FILE', 'It is a folder.');
  return inFolder(root, dirname(place), (folder) => {
    checkReachable(root, join(folder.path, basename(place)));
    return work(join(folder.anchor, basename(place)));
  });
}

export async function makeFolders(root: Root, path: string): Promise<void> {
  if (path === root.path) return;
  await makeFolders(root, dirname(path));
  await atEntry(root, path, mkdir).catch((error) => {
    if (codeOf(error) !== 'EEXIST') throw error;
  });
}

/** Works on the regular file at an entry. */
export async function inFile<T>(
  root: Root,
  entry: string,
  work: (file: FileHandle, size: number) => Promise<T>,
): Promise<T> {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const file = await open(entry, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    const found = await file.stat();
    checkIsFile(found);
    if (root.privateFiles.some(({ dev, ino }) => dev === found.dev && ino === found.ino)) throw privateError();
    return await work(file, found.size);
  } finally {
    await file.close();
  }
}

export function checkIsFile(found: Stats): void {
  if (found.isFile()) return;
  throw new YusetuError('NOT_A_FILE', found.isDirectory() ? 'It is a folder.' : 'It is not a regular file.');
}

/** Git's folder counts too: it holds every earlier lock, and its hooks are programs. */
export function isPrivate(root: Root, path: string): boolean {
  const name = folded(path);
  // The dot covers the temporary files that are written beside the lock and the secrets file.
  const isUnder = (each: string): boolean =>
    name === each || name.startsWith(each + sep) || name.startsWith(`${each}.`);
  return name.split(sep).includes('.git') || root.privatePaths.some(isUnder);
}

function checkReachable(root: Root, path: string): void {
  const inside = relative(root.path, path);
  if (inside.split(sep)[0] === '..' || isAbsolute(inside)) {
    throw new YusetuError('OUTSIDE_ROOT', 'It is outside the root.', {
      hint: 'Paths start from the root, which is ".".',
    });
  }
  // On Windows, NAME:STREAM is another way to write NAME.
  if (isPrivate(root, path) || (process.platform === 'win32' && inside.includes(':'))) throw privateError();
}

function privateError(): YusetuError {
  return new YusetuError('PRIVATE_PATH', 'It is private to the gateway.');
}

async function withoutLinks(path: string): Promise<string> {
  return realpath(path).catch(() => (dirname(path) === path ? path : withoutLinksAbove(path)));
}

async function withoutLinksAbove(path: string): Promise<string> {
  return join(await withoutLinks(dirname(path)), basename(path));
}

/** Many file systems ignore case and Unicode form. */
function folded(path: string): string {
  return path.normalize('NFKC').toLowerCase();
}
