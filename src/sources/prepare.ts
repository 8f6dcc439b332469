import { YusetuError } from '../base/errors.js';
import type { Pin } from '../lock/schema.js';
import { sourceKind } from '../lock/source.js';
import type { Pinned, Runnable, ServerContext } from './source.js';

/** Fetches or builds what was pinned, unless that is cached, and says how to start it. */
export async function prepareServer({ project, name, spec }: ServerContext, _pinned: Pinned): Promise<Runnable> {
  if (sourceKind(spec) !== 'command' || !spec.command) throw new YusetuError('NO_COMMAND', `${name} has no command.`);
  return { kind: 'host', command: spec.command, args: [], cwd: project.root, env: {} };
}

/** Pushes what was built to the manifest's `registry`, and gives the pin with its digest. */
export async function publishServer(_context: ServerContext, { pin }: Pinned): Promise<Pin> {
  return pin;
}
