import { outboundDispatcher } from '../base/outbound.js';
import { VERSION } from '../base/version.js';
import type { LockedProtocol } from '../lock/schema.js';
import type { ServerProcess } from '../protocol/server-process.js';
import type { Pinned, ServerContext } from '../sources/source.js';
import type { OpenChannel } from './channel.js';
import type { Endpoint } from './http/endpoint.js';
import type { ServerOutput } from './server-output.js';
import { stdioChannel } from './stdio-channel.js';

/** Whose copy of a server this is. */
export interface Tenant {
  /** `all`, `user:NAME`, `session:ID` or `discovery`. */
  id: string;
  /** Whose personal secrets and login it gets. */
  user?: string;
}

export interface Destination {
  context: ServerContext;
  pinned: Pinned;
  tenant: Tenant;
  output: ServerOutput;
  /** Where a person can log in to the server through the gateway. */
  gatewayUrl?: string;
}

/** Starts a server, or gets ready to call a hosted one. Each kind's code is loaded when it is first needed. */
export async function reach(destination: Destination, { transport, version }: LockedProtocol): Promise<OpenChannel> {
  if (transport === 'stdio') {
    const child = await start(destination);
    return (events) => stdioChannel(child, destination.output, events);
  }
  const endpoint = await endpointOf(destination);
  if (transport === 'sse') {
    const { sseChannel } = await import('./http/sse-channel.js');
    return (events) => sseChannel(endpoint, events);
  }
  const { StreamableChannel } = await import('./http/streamable-channel.js');
  return (events) => new StreamableChannel(endpoint, version, events);
}

async function start({ context, pinned, tenant }: Destination): Promise<ServerProcess> {
  const { project, name, spec, resolve } = context;
  if (spec.builtin) {
    const { startConnector } = await import('../connectors/start.js');
    const resolved = { ...spec, with: await resolve(spec.with, tenant.user) };
    return startConnector({ project, name, spec: resolved, pinFiles: pinned.files });
  }
  const [{ prepareServer }, { launch }] = await Promise.all([
    import('../sources/prepare.js'),
    import('./launch/launch.js'),
  ]);
  const runnable = await prepareServer(context, pinned);
  const resolved = { ...spec, ...(await resolve({ args: spec.args, env: spec.env }, tenant.user)) };
  context.signal?.throwIfAborted();
  context.progress('starting');
  return launch({ project, name, spec: resolved, runnable, tenant: tenant.id });
}

async function endpointOf({ context, tenant: { user }, gatewayUrl }: Destination): Promise<Endpoint> {
  const { project, name, spec, resolve } = context;
  const { url, headers, oauth } = await resolve(
    { url: spec.url ?? '', headers: spec.headers ?? {}, oauth: spec.oauth },
    user,
  );
  const endpoint: Endpoint = {
    url: new URL(url),
    headers: Object.fromEntries([
      // Some firewalls refuse a request without one.
      ['user-agent', `yusetu/${VERSION}`],
      ...Object.entries(headers).map(([header, value]) => [header.toLowerCase(), value.trim()]),
    ]),
    dispatcher: await outboundDispatcher(),
  };
  if (oauth) {
    const { createAuthorizer } = await import('../oauth/authorizer.js');
    endpoint.authorizer = await createAuthorizer({
      project,
      name,
      url,
      oauth: oauth === true ? {} : oauth,
      user,
      gatewayUrl,
    });
  }
  return endpoint;
}
