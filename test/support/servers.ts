import { join } from 'node:path';
import { freePort } from './ports.js';
import { REPO, start } from './project.js';

/** The entry point of one of the reference servers, such as `filesystem`. */
export const referenceServer = (name: string) =>
  join(REPO, `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);

/** It has no option for its address, and would listen on the whole network. */
const ON_LOOPBACK = `data:text/javascript,import { Server } from 'node:net'; const { listen } = Server.prototype;
  Server.prototype.listen = function (port, ...rest) { return listen.call(this, Number(port), '127.0.0.1', ...rest); };`;

/** The reference `everything` server over HTTP on loopback. */
export async function hostedEverything(transport: 'streamableHttp' | 'sse' = 'streamableHttp', port?: number) {
  port ??= await freePort();
  const args = ['--import', ON_LOOPBACK, referenceServer('everything'), transport];
  const running = start(process.execPath, args, { env: { PORT: `${port}` } });
  await running.shows(/on port/);
  return { ...running, port, url: `http://127.0.0.1:${port}/${transport === 'sse' ? 'sse' : 'mcp'}` };
}
