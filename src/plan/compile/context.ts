import type { Lock, ServerSpec } from '../../lock/schema.js';
import { entryOf, parseEntry } from '../../secrets/entries.js';
import { secretNamesIn } from '../../secrets/references.js';
import { createResolver } from '../../secrets/resolver.js';
import type { ServerContext } from '../../sources/source.js';
import type { Inputs } from '../inputs.js';
import type { Supervision } from './tasks.js';

/** Gives each server the means to be worked on. Nothing is decrypted until one of them asks for a secret. */
export function contextsFor(
  { project, secretsText }: Inputs,
  { registry, secrets }: Lock,
  { progress, signal, placeholderSecrets }: Supervision & { placeholderSecrets: boolean },
): (name: string, spec: ServerSpec) => ServerContext {
  const resolve = createResolver({ secretsText, origin: project.secretsPath, placeholders: placeholderSecrets });
  return (name, spec) => {
    const lender = spec.owner ?? lenderFor(spec, new Set(Object.keys(secrets)));
    return {
      project,
      name,
      spec,
      registry,
      signal,
      resolve: (value, user = lender) => resolve(value, user),
      progress: (step) => progress.step(name, step),
    };
  };
}

/** Where a secret has only personal values, a server's tools are listed as the first user who has all that it needs. */
function lenderFor(spec: ServerSpec, entries: Set<string>): string | undefined {
  const personal = secretNamesIn(spec).filter((name) => !entries.has(name));
  if (personal.length === 0) return undefined;
  const owners = [...entries].flatMap((entry) => parseEntry(entry).owner ?? []);
  return owners.find((owner) => personal.every((name) => entries.has(entryOf(name, owner))));
}
