import { tokenOf } from '../../auth/authenticator.js';
import { type Caller, LOOPBACK, localCaller } from '../../auth/caller.js';
import { advertisedScopes, checkToken, isTokenShaped } from '../../auth/tokens.js';
import { digest } from '../../base/digest.js';
import { explain } from '../../base/errors.js';
import { log } from '../../base/log.js';
import { ErrorCode } from '../../protocol/errors.js';
import { baseUrlOf } from './base-url.js';
import { isLocal } from './guards.js';
import { HttpError } from './respond.js';
import { throttle } from './throttle.js';
import type { Visit } from './visit.js';

const LOCAL_CALLER: Caller = { ...localCaller(), credential: LOOPBACK };

const badKeys = throttle('bad keys', 20);
const uncheckedTokens = throttle('tokens that could not be checked', 5);

/** Who made a request. Throws, and audits that, if it is nobody who may. */
export function requireCaller(visit: Visit): Caller | Promise<Caller> {
  const { gateway, request } = visit;
  if (gateway.lock.gateway.auth === 'none') {
    if (isLocal(request)) return LOCAL_CALLER;
    audit(visit);
    throw new HttpError(403, 'With `auth: none`, the gateway serves only its own machine, and no forwarded request.');
  }
  const credential = tokenOf(request.headers);
  if (credential) return identify(visit, credential);
  audit(visit);
  throw unauthorized(visit, 'Send a key, as "Authorization: Bearer KEY" or "X-Api-Key: KEY".', false);
}

export async function requireAdmin(visit: Visit): Promise<void> {
  const caller = await requireCaller(visit);
  if (caller.admin) return;
  visit.gateway.recordRefusal('refused', `${visit.request.method} ${visit.path}`, caller);
  throw new HttpError(403, `${visit.path} needs a key with \`admin: true\`.`);
}

/** The holder of a key or an access token. A good one is let in however many bad ones came from its address. */
export function identify(visit: Visit, credential: string): Caller | Promise<Caller> {
  const { authenticator, lock } = visit.gateway;
  const caller = authenticator.identify(credential);
  if (caller) return caller;
  if (isTokenShaped(lock.gateway, credential)) return identifyToken(visit, credential);
  throw refuseKey(visit);
}

/** For where a token will not do, as it could be traded for a longer-lived one. */
export function identifyKey(visit: Visit, key: string): Caller {
  const caller = visit.gateway.authenticator.withCredential(digest(key));
  if (caller) return caller;
  throw refuseKey(visit);
}

function refuseKey(visit: Visit): HttpError {
  audit(visit);
  const seconds = badKeys(visit);
  if (seconds > 0) {
    const headers = { 'retry-after': String(seconds) };
    const message = `Too many bad keys have come from this address. Retry in ${seconds} s.`;
    return new HttpError(429, message, { code: ErrorCode.rateLimited, headers });
  }
  return unauthorized(visit, 'The key is unknown, revoked or expired.');
}

/** A bad token is always answered with 401, which is what makes a client renew it. */
async function identifyToken(visit: Visit, token: string): Promise<Caller> {
  const { gateway } = visit;
  const { snapshot, authenticator } = gateway;
  const verdict = await checkToken(gateway.project, snapshot.lock.gateway, token).catch((error: unknown) => {
    audit(visit);
    if (uncheckedTokens(visit) === 0) log.error(explain(error));
    const details = { code: ErrorCode.unavailable, headers: { 'retry-after': '5' } };
    throw new HttpError(503, "The token cannot be checked just now. The gateway's log has the cause.", details);
  });
  if (gateway.snapshot !== snapshot) return identify(visit, token);
  if ('problem' in verdict) {
    audit(visit);
    throw unauthorized(visit, `The token is not valid: ${verdict.problem}.`);
  }
  const isPerson = 'claims' in verdict;
  const caller = isPerson ? authenticator.withClaims(verdict.claims) : authenticator.withCredential(verdict.keyHash);
  if (caller) {
    authenticator.remember(token, caller, verdict.until);
    return caller;
  }
  audit(visit);
  if (!isPerson) throw unauthorized(visit, 'The key behind this token is revoked or expired.');
  const message = `No rule in gateway.sso.rules gives ${verdict.claims.sub} access to this gateway.`;
  throw new HttpError(403, message, { code: ErrorCode.unauthorized });
}

function audit({ gateway, request }: Visit): void {
  gateway.recordRefusal('unauthorized', request.method ?? '');
}

function unauthorized(visit: Visit, message: string, wasPresented = true): HttpError {
  const { sso, oauthServer } = visit.gateway.lock.gateway;
  const metadata = `${baseUrlOf(visit)}/.well-known/oauth-protected-resource${visit.path}`;
  const parameters = {
    realm: 'yusetu',
    error: wasPresented && 'invalid_token',
    resource_metadata: (sso || oauthServer) && metadata,
    scope: advertisedScopes(sso)?.join(' '),
  };
  const pairs = Object.entries(parameters).flatMap(([name, value]) =>
    value ? `${name}="${value.replace(/[^ !#-[\]-~]/g, '')}"` : [],
  );
  const headers = { 'www-authenticate': `Bearer ${pairs.join(', ')}` };
  return new HttpError(401, message, { code: ErrorCode.unauthorized, headers });
}
