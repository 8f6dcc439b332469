import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { freePort } from './ports.js';
import { fixture, REPO, start } from './project.js';

/** The entry point of one of the reference servers, such as `filesystem`. */
export const referenceServer = (name: string) =>
  join(REPO, `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);

const ON_LOOPBACK = pathToFileURL(fixture('on-loopback.js')).href;

/** The reference `everything` server over HTTP on loopback. */
export async function hostedEverything(transport: 'streamableHttp' | 'sse' = 'streamableHttp', port?: number) {
  port ??= await freePort();
  const args = ['--import', ON_LOOPBACK, referenceServer('everything'), transport];
  const running = start(process.execPath, args, { env: { PORT: `${port}` } });
  await running.shows(/on port/);
  return { ...running, port, url: `http://127.0.0.1:${port}/${transport === 'sse' ? 'sse' : 'mcp'}` };
}
