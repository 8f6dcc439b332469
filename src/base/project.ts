import { existsSync, mkdirSync, statSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { YusetuError } from './errors.js';

/** Where a project's files are. All paths are absolute; none has to exist. */
export interface Project {
  root: string;
  manifestPath: string;
  lockPath: string;
  secretsPath: string;
  pinsDir: string;
  dataDir: string;
}

const MANIFEST = 'yusetu.yaml';
const LOCK = 'yusetu.lock';

/** Looks at `--config`, `YUSETU_CONFIG`, each folder upward, then the user's own project. */
export function findProject(config?: string): Project {
  const chosen = config || process.env.YUSETU_CONFIG;
  if (chosen) return projectAt(chosen);
  // A host that only serves may have been given the lock without the manifest.
  const root = [...foldersUpFrom(process.cwd()), configDir()].find(
    (folder) => existsSync(join(folder, MANIFEST)) || existsSync(join(folder, LOCK)),
  );
  if (root) return projectAt(root);
  throw new YusetuError('NO_PROJECT', `There is no ${MANIFEST} in this folder, above it or in ${configDir()}.`, {
    hint: 'Run `yusetu init` to make one, or name one with --config.',
  });
}

/** The project with this manifest, or in this folder. */
export function projectAt(path: string): Project {
  const isFolder = statSync(path, { throwIfNoEntry: false })?.isDirectory();
  const manifestPath = isFolder ? resolve(path, MANIFEST) : resolve(path);
  const root = dirname(manifestPath);
  return {
    root,
    manifestPath,
    lockPath: join(root, LOCK),
    secretsPath: join(root, 'yusetu.secrets.yaml'),
    pinsDir: join(root, 'yusetu.pins'),
    dataDir: resolve(process.env.YUSETU_DATA_DIR || join(root, '.yusetu')),
  };
}

/** Makes the data folder, or a folder in it, and returns its path. The data folder keeps itself out of Git. */
export function ensureDataDir(project: Project, ...segments: string[]): string {
  const folder = join(project.dataDir, ...segments);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const ignoreFile = join(project.dataDir, '.gitignore');
  if (!existsSync(ignoreFile)) writeFileSync(ignoreFile, '*\n');
  return folder;
}

export function configDir(): string {
  return join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'yusetu');
}

export function identityPath(): string {
  return resolve(process.env.YUSETU_AGE_KEY_FILE || join(configDir(), 'identity.txt'));
}

function foldersUpFrom(folder: string): string[] {
  const parent = dirname(folder);
  return parent === folder ? [folder] : [folder, ...foldersUpFrom(parent)];
}
