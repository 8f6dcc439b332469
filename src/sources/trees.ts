import { posix } from 'node:path';
import type { PinFiles } from '../lock/schema.js';
import { NPM_LOCK } from './dependencies.js';
import { createEnvironment } from './recipe.js';
import type { ServerContext } from './source.js';
import { runStep, type Workshop } from './workshop/workshop.js';

const RESOLVING = 'resolving dependencies';
const PREFERRED = 'preferred-versions.txt';

/** A repository's or a user's settings could turn these on, and so put a mirror's address and login in a pin. */
const NO_ADDRESSES = ['--no-header', '--no-emit-index-url', '--no-emit-find-links', '--no-emit-index-annotation'];

/** Locks the `package.json` in a folder, for every platform, with hashes and without the registry's address. */
export async function resolveNpmTree(context: ServerContext, workshop: Workshop, folder: string): Promise<PinFiles> {
  await runStep(context, workshop, {
    doing: RESOLVING,
    argv: ['npm', 'install', '--package-lock-only', '--ignore-scripts'],
    env: { npm_config_package_lock: 'true', npm_config_lockfile_version: '3' },
    folder,
    downloads: 'npm',
  });
  return { [NPM_LOCK]: await workshop.read(posix.join(workshop.root, folder, NPM_LOCK)) };
}

/** Makes an environment to resolve in, and gives the Python versions for which what is resolved there will hold. */
export async function setUpPython(
  context: ServerContext,
  workshop: Workshop,
  folder: string,
  required?: string,
): Promise<string> {
  await runStep(context, workshop, createEnvironment(required ?? '>=3.10', folder));
  const settings = await workshop.read(posix.join(workshop.root, folder, '.venv/pyvenv.cfg'));
  const limits = required?.split(',').filter((specifier) => !specifier.trim().startsWith('>')) ?? [];
  return [`>=${settings.match(/^version_info = (\d+\.\d+)/m)?.[1]}`, ...limits].join(',');
}

/**
 * Pins what a requirements or project file needs, for every platform, with hashes and without the index's address.
 * It keeps to the `preferred` versions (`NAME==VERSION`) wherever they fit.
 */
export async function compileRequirements(
  context: ServerContext,
  workshop: Workshop,
  folder: string,
  input: string,
  preferred: string[] = [],
): Promise<string> {
  // uv prefers what it finds in the file that it is to write.
  await workshop.write(workshop.root, { [posix.join(folder, PREFERRED)]: preferred.join('\n') });
  const pinned = await runStep(context, workshop, {
    doing: RESOLVING,
    argv: [
      'uv',
      'pip',
      'compile',
      '--universal',
      '--generate-hashes',
      ...NO_ADDRESSES,
      '--output-file',
      PREFERRED,
      input,
    ],
    folder,
    downloads: 'pypi',
  });
  // A package from the same repository is named by its full path, which is another in every workshop.
  const root = new URL(posix.join('/', workshop.root.replaceAll('\\', '/')), 'file://').href;
  return pinned.replaceAll(root, posix.relative(folder, '.') || '.');
}

/** The same form of what a repository's `uv.lock` pins, which unlike that file can be installed from a mirror. */
export function exportRequirements(context: ServerContext, workshop: Workshop, folder: string): Promise<string> {
  return runStep(context, workshop, {
    doing: 'reading uv.lock',
    argv: ['uv', 'export', '--frozen', '--no-default-groups', '--no-emit-project', '--no-header'],
    folder,
  });
}
