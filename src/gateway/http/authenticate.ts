import { tokenOf } from '../../auth/authenticator.js';
import { type Caller, localCaller } from '../../auth/caller.js';
import { ErrorCode } from '../../protocol/errors.js';
import { isLocal } from './guards.js';
import { HttpError } from './respond.js';
import type { Visit } from './visit.js';

const LOCAL_CALLER = localCaller();

/** Who made a request. Throws, and audits that, if it is nobody who may. */
export function requireCaller({ gateway, request }: Visit): Caller | Promise<Caller> {
  if (gateway.lock.gateway.auth === 'none') {
    if (isLocal(request)) return LOCAL_CALLER;
    gateway.recordRefusal('unauthorized', request.method ?? '');
    throw new HttpError(403, 'With `auth: none`, the gateway serves only its own machine, and no forwarded request.');
  }
  const token = tokenOf(request.headers);
  const caller = token === undefined ? undefined : gateway.authenticator.identify(token);
  if (caller) return caller;
  gateway.recordRefusal('unauthorized', request.method ?? '');
  const message = token
    ? 'The key is unknown, revoked or expired.'
    : 'Send a key, as "Authorization: Bearer KEY" or "X-Api-Key: KEY".';
  const challenge = `Bearer realm="yusetu"${token ? ', error="invalid_token"' : ''}`;
  throw new HttpError(401, message, { code: ErrorCode.unauthorized, headers: { 'www-authenticate': challenge } });
}
