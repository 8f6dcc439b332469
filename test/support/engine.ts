import { spawnSync } from 'node:child_process';
import { findProgram } from './programs.js';

/** The base image that engine.sh makes: Node, npm and a shell. */
export const NODE_IMAGE = 'yusetu-test/node:local';

/** Runs the `docker` command against the engine that the tests use, and gives its output. Throws if it fails. */
export function docker(args: string[], { input, env }: { input?: string | Buffer; env?: object } = {}) {
  const result = spawnSync('docker', args, { input, env: { ...process.env, ...env }, encoding: 'utf8' });
  if (result.status !== 0) throw new Error(`docker ${args.join(' ')} failed:\n${result.stderr}`);
  return result.stdout.trim();
}

/** For `describeWith`: an engine with the base image, as `eval "$(test/support/engine.sh start)"` gives. */
export const engine = {
  'the engine of test/support/engine.sh':
    process.env.DOCKER_HOST && findProgram('docker') && spawnSync('docker', ['inspect', NODE_IMAGE]).status === 0,
};
