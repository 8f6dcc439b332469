import { withSortedKeys } from '../../base/records.js';
import type { Converted } from './convert.js';
import type { Declared } from './draft.js';

export const SECRET_REFERENCE = /(?<!\$)\$\{secret:([^{}]+)\}/g;

/** The value of one of the project's secrets; nothing if it is not set. Rejects if it cannot be decrypted. */
export type ReadSecret = (name: string) => Promise<string | undefined>;

/**
 * Whether a server of the manifest starts the same program with the same credentials. How it is confined and which
 * tools it offers are left aside, since people change those after an import.
 */
export async function isSameServer(
  existing: Declared,
  { server, draft }: Converted,
  readSecret: ReadSecret,
): Promise<boolean> {
  const [theirs, ours] = [identity(existing), identity(server)];
  if (theirs.replace(SECRET_REFERENCE, '\0') !== ours.replace(SECRET_REFERENCE, '\0')) return false;
  const ourNames = secretNames(ours);
  for (const [index, name] of secretNames(theirs).entries()) {
    const value = draft.secrets.get(ourNames[index] ?? '');
    if (value !== undefined && value !== (await readSecret(name))) return false;
  }
  return true;
}

function identity({
  git,
  npm,
  pypi,
  image,
  url,
  builtin,
  command,
  cwd,
  args = [],
  env = {},
  headers = {},
  mounts = [],
  oauth,
}: Declared): string {
  const clientSecret = typeof oauth === 'object' ? oauth.clientSecret : undefined;
  const fields = { git, npm, pypi, image, url, builtin, command, cwd, args, env, headers, clientSecret };
  return JSON.stringify(withSortedKeys({ ...fields, mounts: image && mounts }));
}

function secretNames(text: string): string[] {
  return [...text.matchAll(SECRET_REFERENCE)].map(([, name = '']) => name);
}
