import { createReadStream } from 'node:fs';
import { mkdir, readFile, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { codeOf, messageOf, YusetuError } from './errors.js';
import { formatSize } from './units.js';

/** A UTF-8 file without its byte-order mark, or `undefined` if there is no such file. */
export async function readText(path: string, maxBytes = Number.POSITIVE_INFINITY): Promise<string | undefined> {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(await readWithin(path, maxBytes));
  } catch (cause) {
    if (codeOf(cause) === 'ENOENT') return undefined;
    if (cause instanceof YusetuError) throw cause;
    if (codeOf(cause) === 'ERR_ENCODING_INVALID_ENCODED_DATA') {
      throw new YusetuError('NOT_UTF8', `${path} is not UTF-8 text.`, { hint: 'Save it as UTF-8.', cause });
    }
    throw new YusetuError('UNREADABLE', `Cannot read ${path}: ${messageOf(cause)}`, { cause });
  }
}

async function readWithin(path: string, maxBytes: number): Promise<Buffer> {
  const stats = await stat(path);
  if (stats.size <= maxBytes) {
    // A pipe or a device has no size to go by, and a branch can bring a link to one.
    const bytes = await (stats.isFile() ? readFile(path) : buffer(createReadStream(path, { end: maxBytes })));
    if (bytes.length <= maxBytes) return bytes;
  }
  throw new YusetuError('TOO_LARGE', `${path} is larger than the limit of ${formatSize(maxBytes)}.`);
}

/** Replaces a file atomically, unless only its line endings would change. Says whether it wrote. */
export async function writeIfChanged(path: string, text: string, mode?: number): Promise<boolean> {
  const current = await readText(path);
  if (current !== undefined && withUnixNewlines(current) === withUnixNewlines(text)) return false;
  const { default: writeFileAtomic } = await import('write-file-atomic');
  await mkdir(dirname(path), { recursive: true });
  await writeFileAtomic(path, text, { mode });
  return true;
}

/** Git may check text out with CRLF, which is not a change. */
export function withUnixNewlines(text: string): string {
  return text.replaceAll('\r\n', '\n');
}
