// Logins to servers, made in a browser through the gateway.
import type { Caller } from '../../auth/caller.js';
import { log } from '../../base/log.js';
import { describeClient } from '../../oauth/client.js';
import { beginLogin, finishLogin, type PendingLogin } from '../../oauth/code-flow.js';
import { isFor } from '../../oauth/login.js';
import { html, sendPage } from '../../oauth/page.js';
import { baseUrlOf } from '../http/base-url.js';
import { HttpError, sendJson } from '../http/respond.js';
import type { Visit } from '../http/visit.js';
import { changeableTarget } from './accounts.js';
import { claimErrand, leaveErrand } from './errands.js';
import { pageHandler, redirect } from './pages.js';

interface Errand {
  caller: Caller;
  server: string;
  pending: PendingLogin;
  returnPath: string | undefined;
}

/** Gives the address to send this browser to. Only the same browser can finish the login. */
export async function beginConnect(visit: Visit, caller: Caller, server: string, returnPath?: string): Promise<string> {
  const target = await changeableTarget(visit.gateway, caller, server);
  const pending = await beginLogin(target, { redirectUri: callbackOf(visit), documentUrl: documentUrlOf(visit) });
  await leaveErrand(visit, 'login', pending.state, { caller, server, pending, returnPath } satisfies Errand);
  return pending.authorizationUrl;
}

export const serveLoginCallback = pageHandler('Not connected', async (visit) => {
  const { gateway, response } = visit;
  const answer = new URLSearchParams(visit.query);
  const errand = await claimErrand<Errand>(visit, 'login', answer.get('state'));
  if (!errand) throw new HttpError(400, 'This login has expired, or was begun in another browser. Start again.');
  const { server, pending, returnPath } = errand;
  const caller = gateway.authenticator.current(errand.caller);
  const target = caller && (await changeableTarget(gateway, caller, server));
  if (!target || !isFor(pending, target)) {
    throw new HttpError(409, 'Your key or the server has changed since this login began. Start again.');
  }
  await finishLogin(target, pending, answer);
  log.info(`Logged in to ${server}.`, { key: caller.id, user: target.user });
  if (returnPath) return redirect(visit, baseUrlOf(visit) + returnPath);
  const whose = target.user === undefined ? 'Everyone’s calls' : html`Calls by <strong>${target.user}</strong>`;
  sendPage(response, {
    title: `Connected to ${server}`,
    body: html`<p>${whose} now use this account. You can close this tab and try again.</p>`,
  });
});

/** The gateway's client ID metadata document. */
export function serveClientDocument(visit: Visit): void {
  const url = documentUrlOf(visit);
  if (!url) throw new HttpError(404, 'A client ID metadata document needs an HTTPS gateway.publicUrl.');
  const document = { client_id: url, ...describeClient([callbackOf(visit), 'http://127.0.0.1/callback']) };
  sendJson(visit.response, 200, JSON.stringify(document), { 'cache-control': 'max-age=3600' });
}

function callbackOf(visit: Visit): string {
  return `${baseUrlOf(visit)}/oauth/callback`;
}

function documentUrlOf(visit: Visit): string | undefined {
  const isPublic = visit.gateway.lock.gateway.publicUrl?.startsWith('https:');
  return isPublic ? `${baseUrlOf(visit)}/oauth/client.json` : undefined;
}
