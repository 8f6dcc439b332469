import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { findProgram } from './programs.js';
import { tempDir } from './project.js';

export const tmux = findProgram('tmux');

/** Runs a program in a real terminal of its own, until the test ends. */
export function inTerminal(command: string[], { cwd, env }: { cwd: string; env: object }) {
  const socket = join(tempDir(), 'tmux');
  const run = (...args: string[]) =>
    execFileSync(tmux!, ['-u', '-f', '/dev/null', '-S', socket, ...args], {
      encoding: 'utf8',
      env: { ...process.env, ...env },
    });
  run('new-session', '-d', '-x', '100', '-y', '24', '-c', cwd, ...command);
  onTestFinished(() => void run('kill-server'));
  return {
    screen: () => run('capture-pane', '-p'),
    /** Each is the name of a key, such as `Enter`, or text to type. */
    press: (...keys: string[]) => run('send-keys', ...keys),
    paste: (text: string) => run('set-buffer', text, ';', 'paste-buffer', '-p'),
    resize: (columns: number, rows: number) => run('resize-window', '-x', `${columns}`, '-y', `${rows}`),
  };
}
