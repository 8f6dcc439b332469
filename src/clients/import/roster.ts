import { codeOf } from '../../base/errors.js';
import { readText } from '../../base/files.js';
import type { Project } from '../../base/project.js';
import { type Edit, editManifest, previewEdits } from '../../manifest/edit.js';
import { type Manifest, readManifest, readManifestText } from '../../manifest/read.js';
import { setSecrets } from '../../secrets/edit.js';
import { parseEntry } from '../../secrets/entries.js';
import { parseSecretsFile } from '../../secrets/file.js';
import { ensureIdentity } from '../../secrets/identity.js';
import { secretNamesIn } from '../../secrets/references.js';
import { createResolver } from '../../secrets/resolver.js';
import type { Converted } from './convert.js';
import { cannotImport, type Declared, freeName, mapText } from './draft.js';
import { isSameServer, SECRET_REFERENCE } from './same.js';

/** A project's servers and secrets, and those that are about to join them. It never replaces one. */
export class Roster {
  readonly project: Project;
  readonly manifest: Manifest;
  readonly #newServers = new Map<string, Declared>();
  readonly #newSecrets = new Map<string, string | undefined>();
  readonly #secretsText: string;
  readonly #storedSecrets: Set<string>;

  static async read(project: Project): Promise<Roster> {
    return new Roster(project, await readManifest(project), (await readText(project.secretsPath)) ?? '');
  }

  constructor(project: Project, manifest: Manifest, secretsText = '') {
    this.project = project;
    this.manifest = manifest;
    this.#secretsText = secretsText;
    const entries = Object.keys(parseSecretsFile(secretsText, project.secretsPath).secrets);
    this.#storedSecrets = new Set(entries.map((entry) => parseEntry(entry).name));
  }

  /** The name of the server that is this one already. */
  async find(converted: Converted): Promise<string | undefined> {
    for (const [name, server] of this.#servers()) {
      const same = await isSameServer(server, converted, (secret) => this.#readSecret(secret)).catch((error) => {
        if (codeOf(error) === undefined) throw error;
        throw cannotImport(`it looks like ${name}, whose secrets cannot be read here to compare them`);
      });
      if (same) return name;
    }
    return undefined;
  }

  /** Gives the server and its secrets names that are free. Throws if the manifest would not take it. */
  add({ name: wanted, server: drafted, draft }: Converted): { name: string; server: Declared } {
    // Each server has a folder of pins, and some file systems ignore case.
    const taken = new Set(this.#servers().map(([name]) => name.toLowerCase()));
    const name = freeName(wanted, '-', (candidate) => taken.has(candidate.toLowerCase()));
    const used = new Set([...this.#storedSecrets, ...this.#newSecrets.keys(), ...secretNamesIn(this.manifest)]);
    const renamed = new Map<string, string>();
    for (const secret of secretNamesIn(drafted).filter((candidate) => draft.secrets.has(candidate))) {
      renamed.set(
        secret,
        freeName(secret, '_', (candidate) => used.has(candidate)),
      );
      used.add(renamed.get(secret) ?? secret);
    }
    const server = mapText(drafted, (text) =>
      text.replace(SECRET_REFERENCE, (_whole, secret: string) => `\${secret:${renamed.get(secret) ?? secret}}`),
    );
    previewEdits('version: 1\n', this.project.manifestPath, [{ path: ['servers', name], value: server }]);
    for (const [secret, final] of renamed) this.#newSecrets.set(final, draft.secrets.get(secret));
    this.#newServers.set(name, server);
    return { name, server };
  }

  /** The secrets of a server that have a value, and those that have none yet. */
  secretsOf(server: Declared): { stored: string[]; missing: string[] } {
    const hasValue = (name: string): boolean =>
      this.#storedSecrets.has(name) || this.#newSecrets.get(name) !== undefined;
    const names = secretNamesIn(server);
    return { stored: names.filter(hasValue), missing: names.filter((name) => !hasValue(name)) };
  }

  /** Writes what is new, with any further edits of the manifest. Hold the project's lock from `read` to here. */
  async save(further: Edit[] = []): Promise<void> {
    const edits: Edit[] = [
      ...[...this.#newServers].map(([name, value]) => ({ path: ['servers', name], value })),
      ...further,
    ];
    const values = [...this.#newSecrets].filter((entry): entry is [string, string] => entry[1] !== undefined);
    if (edits.length === 0) return;
    // An edit that fails must not leave secrets behind, and a reference must not come before its secret.
    previewEdits(await readManifestText(this.project), this.project.manifestPath, edits);
    let { recipients } = this.manifest.secrets;
    if (values.length > 0 && recipients.length === 0) {
      recipients = (await ensureIdentity()).recipients.slice(0, 1);
      edits.push({ path: ['secrets', 'recipients'], value: recipients });
    }
    await setSecrets(this.project, recipients, Object.fromEntries(values));
    await editManifest(this.project, edits);
  }

  #servers(): [string, Declared][] {
    return [...Object.entries(this.manifest.servers), ...this.#newServers];
  }

  async #readSecret(name: string): Promise<string | undefined> {
    if (!this.#storedSecrets.has(name)) return this.#newSecrets.get(name);
    return createResolver({ secretsText: this.#secretsText, origin: this.project.secretsPath })(`\${secret:${name}}`);
  }
}
