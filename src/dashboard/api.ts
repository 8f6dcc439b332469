import type { Caller } from '../auth/caller.js';
import { explain, YusetuError } from '../base/errors.js';
import { own } from '../base/records.js';
import { redact } from '../base/redact.js';
import { identifyKey } from '../gateway/http/authenticate.js';
import { baseUrlOf } from '../gateway/http/base-url.js';
import { HttpError, readBody, sendJson } from '../gateway/http/respond.js';
import type { Handler, Visit } from '../gateway/http/visit.js';
import { accountsOf, disconnect } from '../gateway/oauth/accounts.js';
import { statusOf } from '../gateway/signals/status.js';
import { accessOf } from './answers/access.js';
import type { Asked } from './answers/asked.js';
import { activityOf, callsOf } from './answers/calls.js';
import { stderrOf } from './answers/stderr.js';
import { callTool, toolOf, toolsOf } from './answers/tools.js';
import { type Reads, type Session, TOKEN_HEADER } from './contract.js';
import type { Snippets } from './routes.js';
import { endSession, startSession, viewerOf } from './session.js';

const MAX_KEY_BYTES = 4096;

type Readers = { [Name in Exclude<keyof Reads, 'session'>]: (asked: Asked) => Reads[Name] | Promise<Reads[Name]> };
type Answerers = Record<string, (asked: Asked) => unknown>;

/** None of these changes the configuration: Git is its only source. */
const ACTIONS: Answerers = {
  call: callTool,
  'sign-out': endSession,
  disconnect: ({ gateway, caller, parameters }) => disconnect(gateway, caller, parameters.server ?? ''),
  async connect(asked) {
    const { beginConnect } = await import('../gateway/oauth/connect.js');
    return { url: await beginConnect(asked, asked.caller, asked.parameters.server ?? '', '/#/connect') };
  },
};

/** Answers `/api/dashboard/NAME`. */
export function createApi(snippets: Snippets): Handler {
  const readers: Readers = {
    status: ({ gateway, caller }) => statusOf(gateway, caller),
    stderr: stderrOf,
    tools: toolsOf,
    tool: toolOf,
    access: accessOf,
    calls: callsOf,
    activity: activityOf,
    accounts: ({ gateway, caller }) => accountsOf(gateway, caller),
    clients: (asked) => snippets({ url: `${baseUrlOf(asked)}/mcp`, needsKey: needsKey(asked) }),
  };
  return async (visit, [name = '']) => {
    const body = await answer(visit, name, readers).catch((error: unknown) => {
      throw error instanceof YusetuError ? new HttpError(503, redact(explain(error))) : error;
    });
    const headers = { 'cache-control': 'no-store', 'x-content-type-options': 'nosniff' };
    sendJson(visit.response, 200, JSON.stringify(body ?? {}), headers);
  };
}

async function answer(visit: Visit, name: string, readers: Answerers): Promise<unknown> {
  const { method, headers } = visit.request;
  // Origins in `allowedOrigins` may call tools with a key of their own, which is no reason to let them in here.
  if (!headers[TOKEN_HEADER] || (headers['sec-fetch-site'] ?? 'same-origin') !== 'same-origin') {
    throw new HttpError(403, 'Only the dashboard itself may ask this.');
  }
  if (method === 'POST' && name === 'sign-in') {
    return { token: startSession(visit, identifyKey(visit, await readBody(visit.request, MAX_KEY_BYTES))) };
  }
  const caller = await viewerOf(visit);
  if (name === 'session') return sessionOf(visit, caller);
  if (!caller) throw new HttpError(401, 'You are not signed in.');
  const answerer = own(method === 'POST' ? ACTIONS : readers, name);
  if (!answerer) throw new HttpError(404, 'Not found.');
  return answerer({ ...visit, caller, parameters: Object.fromEntries(new URLSearchParams(visit.query)) });
}

function sessionOf(visit: Visit, caller: Caller | undefined): Session {
  const hasSso = visit.gateway.lock.gateway.sso?.clientId !== undefined;
  if (!caller) return { hasSso };
  const { id, user, admin, claims } = caller;
  return { hasSso, viewer: { name: claims?.sub ?? id, user, admin, signedIn: needsKey(visit) } };
}

function needsKey({ gateway }: Visit): boolean {
  return gateway.lock.gateway.auth !== 'none';
}
