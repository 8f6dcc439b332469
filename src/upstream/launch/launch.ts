import type { Project } from '../../base/project.js';
import { startHostProcess } from '../../engine/host-process.js';
import type { ServerSpec } from '../../lock/schema.js';
import type { ServerProcess } from '../../protocol/server-process.js';
import type { Runnable } from '../../sources/source.js';

export interface Launch<Program extends Runnable = Runnable> {
  project: Project;
  name: string;
  /** With the references in `args` and `env` resolved. */
  spec: ServerSpec;
  runnable: Program;
  /** Whose copy this is: `all`, `user:NAME`, `session:ID` or `discovery`. */
  tenant: string;
}

/** Starts a server that speaks on its standard streams. */
export async function launch(request: Launch): Promise<ServerProcess> {
  const { spec, runnable } = request;
  const program = {
    ...runnable,
    args: [...runnable.args, ...(spec.args ?? [])],
    env: { ...runnable.env, ...spec.env },
  };
  if (program.kind === 'host') return startHostProcess(program);
  throw new Error('Only host programs can be launched.');
}
