import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { afterAll } from 'vitest';
import { tempDir } from './project.js';

const servers: Server[] = [];

afterAll(() => {
  for (const server of servers) server.close().closeAllConnections();
});

/** Runs Git as a test author, untouched by this machine's settings. */
export function git(cwd: string, ...args: string[]) {
  const author = ['-c', 'user.name=Test', '-c', 'user.email=test@example.com'];
  const env = { ...process.env, GIT_CONFIG_GLOBAL: '/dev/null', GIT_CONFIG_NOSYSTEM: '1' };
  return execFileSync('git', [...author, ...args], { cwd, env, encoding: 'utf8', stdio: 'pipe' }).trim();
}

/** Serves Git repositories over HTTP on loopback until the test file ends. With a token, they are private. */
export async function gitServer({ token, refusesShallow }: { token?: string; refusesShallow?: boolean } = {}) {
  const root = tempDir();
  const requests: { url: string; authorization?: string }[] = [];
  const server = createServer(async (request, response) => {
    const { authorization } = request.headers;
    requests.push({ url: request.url!, authorization });
    const credentials = Buffer.from(authorization?.split(' ')[1] ?? '', 'base64').toString();
    const body = await buffer(request).catch(() => Buffer.alloc(0));
    if (token && !credentials.endsWith(`:${token}`)) response.writeHead(401, { 'www-authenticate': 'Basic' }).end();
    else if (refusesShallow && body.includes('deepen')) response.writeHead(400).end();
    else await backend(root, request, body, response);
  });
  servers.push(server);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  /** A repository on the branch `main`, with a first commit of these files. */
  function repository(name: string, files: Record<string, string | object>) {
    const dir = join(root, `${name}.git`);
    git(root, 'init', '--quiet', '--initial-branch=main', dir);
    /** Writes the files (objects as JSON), commits everything, and gives the commit's id. */
    const commit = (changes: Record<string, string | object>) => {
      for (const [path, content] of Object.entries(changes)) {
        mkdirSync(dirname(join(dir, path)), { recursive: true });
        writeFileSync(join(dir, path), typeof content === 'string' ? content : JSON.stringify(content));
      }
      git(dir, 'add', '--all');
      git(dir, 'commit', '--quiet', '--allow-empty', '--message=Change');
      return git(dir, 'rev-parse', 'HEAD');
    };
    const first = commit(files);
    return { url: `${origin}/${name}.git`, dir, first, commit, git: (...args: string[]) => git(dir, ...args) };
  }

  return { origin, requests, repository };
}

/** The CGI exchange with `git http-backend`. */
async function backend(root: string, request: IncomingMessage, body: Buffer, response: ServerResponse) {
  const url = new URL(request.url!, 'http://localhost');
  const child = spawn('git', ['http-backend'], {
    stdio: ['pipe', 'pipe', 'ignore'],
    env: {
      PATH: process.env.PATH,
      GIT_PROJECT_ROOT: root,
      GIT_HTTP_EXPORT_ALL: '1',
      GIT_PROTOCOL: request.headers['git-protocol'] as string | undefined,
      REQUEST_METHOD: request.method,
      PATH_INFO: url.pathname,
      QUERY_STRING: url.search.slice(1),
      CONTENT_TYPE: request.headers['content-type'],
      HTTP_CONTENT_ENCODING: request.headers['content-encoding'],
    },
  });
  child.stdin.on('error', () => {}).end(body);
  const reply = await buffer(child.stdout);
  const end = reply.indexOf('\r\n\r\n');
  const lines = reply.subarray(0, end).toString().split('\r\n');
  const { Status = '200', ...headers } = Object.fromEntries(lines.map((line) => line.split(': ')));
  response.writeHead(Number.parseInt(Status, 10), headers).end(reply.subarray(end + 4));
}
