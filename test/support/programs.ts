import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { describe } from 'vitest';

/** Where a program is, looking also where Debian keeps servers. */
export function findProgram(name: string) {
  const folders = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin', '/sbin'];
  return folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
}

/** A suite that needs things that a machine may lack. Without them it is skipped and says so; in CI it fails. */
export function describeWith(needs: Record<string, unknown>, name: string, suite: () => void) {
  const missing = Object.keys(needs).filter((need) => !needs[need]);
  const notice = `"${name}" needs ${missing.join(' and ')}`;
  if (missing.length > 0 && process.env.CI) throw new Error(notice);
  if (missing.length > 0) process.stderr.write(`Skipped: ${notice}.\n`);
  describe.skipIf(missing.length > 0)(name, suite);
}
