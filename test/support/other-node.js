import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const CACHE = fileURLToPath(new URL('../../node_modules/.cache/yusetu', import.meta.url));

/** The path of a Node of this major version. It is kept off the PATH, so the product runs on the one that is there. */
export function otherNode(major) {
  if (process.versions.node.startsWith(`${major}.`)) return process.execPath;
  const { platform, arch } = process;
  const name = `node-${platform === 'darwin' && arch === 'arm64' ? 'bin-' : ''}${platform.replace('32', '')}-${arch}`;
  const folder = join(CACHE, `node${major}`);
  if (!existsSync(folder)) {
    mkdirSync(CACHE, { recursive: true });
    const draft = mkdtempSync(`${folder}-`);
    const args = ['install', '--no-save', '--ignore-scripts', '--prefix', draft, `${name}@${major}`];
    execFileSync('npm', args, { stdio: 'pipe', shell: platform === 'win32' });
    // Another test file may have been quicker.
    if (existsSync(folder)) rmSync(draft, { recursive: true });
    else renameSync(draft, folder);
  }
  return join(folder, 'node_modules', name, platform === 'win32' ? 'bin/node.exe' : 'bin/node');
}
