import { spawn } from 'node:child_process';

/** Shows a web address in `$BROWSER` or the desktop's browser, if there is one. Print the address as well. */
export function openBrowser(url: string): void {
  const [command, ...args] = opener();
  if (!command) return;
  spawn(command, [...args, url], { stdio: 'ignore', detached: true })
    .on('error', () => {})
    .unref();
}

function opener(): string[] {
  const { BROWSER, DISPLAY, WAYLAND_DISPLAY, SSH_CONNECTION } = process.env;
  if (BROWSER) return [BROWSER];
  if (SSH_CONNECTION || !process.stderr.isTTY) return [];
  if (process.platform === 'darwin') return ['open'];
  if (process.platform === 'win32') return ['rundll32', 'url.dll,FileProtocolHandler'];
  return DISPLAY || WAYLAND_DISPLAY ? ['xdg-open'] : [];
}
