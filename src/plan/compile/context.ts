import type { Lock, ServerSpec } from '../../lock/schema.js';
import { createResolver } from '../../secrets/resolver.js';
import type { ServerContext } from '../../sources/source.js';
import type { Inputs } from '../inputs.js';
import type { Supervision } from './tasks.js';

/** Gives each server the means to be worked on. Nothing is decrypted until one of them asks for a secret. */
export function contextsFor(
  { project, secretsText }: Inputs,
  { registry }: Lock,
  { progress, signal, placeholderSecrets }: Supervision & { placeholderSecrets: boolean },
): (name: string, spec: ServerSpec) => ServerContext {
  const resolve = createResolver({ secretsText, origin: project.secretsPath, placeholders: placeholderSecrets });
  return (name, spec) => ({
    project,
    name,
    spec,
    registry,
    resolve,
    signal,
    progress: (step) => progress.step(name, step),
  });
}
