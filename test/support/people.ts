import { json } from 'node:stream/consumers';
import { bearer, keyHash } from './clients.js';
import { answerMcp, listen } from './identity-provider.js';
import type { TestProject } from './project.js';

/** A key for each name, whose text is `key-of-NAME`. */
export const keysFor = (settings: Record<string, object>) =>
  Object.fromEntries(
    Object.entries(settings).map(([name, more]) => [name, { hash: keyHash(keyOf(name)), groups: ['all'], ...more }]),
  );

export const keyOf = (name: string) => `key-of-${name}`;

/** The manifest's `secrets`, for the project's own age identity. */
export const secretsFor = async (project: TestProject) => ({
  recipients: [(await project.ok(['secrets', 'identity'])).stdout.trim()],
});

/** A hosted server whose `whoami` gives the Authorization header that it got. While `gate` is pending, calls wait. */
export async function echoServer() {
  const echo = { url: '', gate: Promise.resolve(), calls: 0 };
  echo.url = await listen(async (request, response) => {
    if (request.method !== 'POST') return void response.writeHead(405).end();
    const message = (await json(request)) as any;
    if (message.method === 'tools/call') {
      echo.calls += 1;
      await echo.gate;
    }
    answerMcp(response, message, request.headers.authorization ?? 'nobody');
  });
  return echo;
}

/** One tool call over plain HTTP, to see statuses and headers. `text` is that of the result or of the error. */
export async function call(url: string, credential: string | undefined, name: string, headers = {}) {
  const response = await fetch(`${url}/mcp`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', accept: 'application/json', ...bearer(credential), ...headers },
    body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name } }),
  });
  const { result, error } = (await response.json()) as any;
  return { status: response.status, headers: response.headers, error, text: error?.message ?? result.content[0].text };
}

export const textOf = async (...args: Parameters<typeof call>) => (await call(...args)).text;
