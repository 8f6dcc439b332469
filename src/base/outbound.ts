import type { Dispatcher } from 'undici';

let shared: Promise<Dispatcher> | undefined;

/** The connection pool for requests to other hosts. It honours `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`. */
export function outboundDispatcher(): Promise<Dispatcher> {
  shared ??= import('undici').then(({ EnvHttpProxyAgent }) => new EnvHttpProxyAgent());
  return shared;
}

/** `fetch` through {@link outboundDispatcher}, for everything but the call path. */
export async function outboundFetch(url: string | URL, init: RequestInit = {}): Promise<Response> {
  const [{ fetch }, dispatcher] = await Promise.all([import('undici'), outboundDispatcher()]);
  return (await fetch(url, { ...(init as object), dispatcher })) as unknown as Response;
}
