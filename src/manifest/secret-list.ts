import { compareText } from '../base/records.js';
import { parseEntry } from '../secrets/entries.js';
import { entriesNotFor, type SecretsFile } from '../secrets/file.js';
import { secretNamesIn } from '../secrets/references.js';
import type { Manifest } from './schema.js';

export interface ListedSecret {
  name: string;
  owner?: string;
  state: 'set' | 'needs rekey' | 'missing';
  /** The servers that reference it, and `(gateway)` for the gateway's own settings. */
  usedBy: string[];
}

/** The entries of the secrets file, and the secrets that the manifest references and the file lacks. */
export function listSecrets(manifest: Manifest, file: SecretsFile): ListedSecret[] {
  const users = new Map<string, string[]>();
  for (const [user, settings] of Object.entries({ '(gateway)': manifest.gateway, ...manifest.servers })) {
    for (const name of secretNamesIn(settings)) users.set(name, [...(users.get(name) ?? []), user]);
  }
  const stale = new Set(entriesNotFor(file, manifest.secrets.recipients));
  const stored = new Set(Object.keys(file.secrets).map((entry) => parseEntry(entry).name));
  const missing = [...users.keys()].filter((name) => !stored.has(name));
  return [...Object.keys(file.secrets), ...missing].sort(compareText).map((entry) => {
    const { name, owner } = parseEntry(entry);
    const state = !stored.has(name) ? 'missing' : stale.has(entry) ? 'needs rekey' : 'set';
    return { name, owner, state, usedBy: users.get(name) ?? [] };
  });
}
