import { startHostProcess } from '../../engine/host-process.js';
import type { ServerProcess } from '../../protocol/server-process.js';
import type { Launch } from './request.js';

/** Starts a server that speaks on its standard streams. */
export async function launch(request: Launch): Promise<ServerProcess> {
  const { spec, runnable } = request;
  const program = {
    ...runnable,
    args: [...runnable.args, ...(spec.args ?? [])],
    env: { ...runnable.env, ...spec.env },
  };
  if (program.kind === 'host') return startHostProcess(program);
  const { launchContainer } = await import('./container.js');
  return launchContainer({ ...request, runnable: program });
}
