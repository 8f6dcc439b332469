// A session is a signed cookie and the token that its signature covers. Scripts cannot read the cookie, and only the
// dashboard's own origin has the token, so neither a forged request nor a service on another port of the same host,
// which is sent the cookie too, gets in.
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Caller, Claims } from '../auth/caller.js';
import { digest } from '../base/digest.js';
import { requireCaller } from '../gateway/http/authenticate.js';
import { readCookie, setCookie } from '../gateway/http/cookies.js';
import type { Visit } from '../gateway/http/visit.js';
import { sharedRecords } from '../store/shared-records.js';
import { stateKey } from '../store/state-key.js';
import { TOKEN_HEADER } from './contract.js';

const KEY_SESSION_MS = 12 * 3_600_000;
/** Shorter, as the identity provider is not asked again until it ends. */
const SSO_SESSION_MS = 3_600_000;
const DATABASE_PATIENCE_MS = 1000;

/** Who signed in. What they may do is asked of the lock in force at each request. */
type Session = { until: number } & ({ credential: string; id: string } | { claims: Claims });

/** Sets the cookie, and gives the token. */
export function startSession(visit: Visit, { claims, credential, id }: Caller): string {
  const lifetimeMs = claims ? SSO_SESSION_MS : KEY_SESSION_MS;
  const until = Date.now() + lifetimeMs;
  const session: Session = claims ? { until, claims: { ...claims, exp: until / 1000 } } : { until, credential, id };
  const token = randomBytes(24).toString('base64url');
  keepInBrowser(visit, visit.gateway.signer.seal(session, ['dashboard', token]), lifetimeMs);
  return token;
}

export async function endSession(visit: Visit): Promise<void> {
  keepInBrowser(visit, '', 0);
  await (await sharedRecords(visit.gateway.project, 'signed-out')).set(digest(tokenOf(visit)), '', KEY_SESSION_MS);
}

/** Who is signed in, if anyone. */
export async function viewerOf(visit: Visit): Promise<Caller | undefined> {
  const { gateway } = visit;
  if (gateway.lock.gateway.auth === 'none') return requireCaller(visit);
  const cookie = readCookie(visit, cookieName(visit));
  const session = cookie && gateway.signer.open<Session>(cookie, ['dashboard', tokenOf(visit)]);
  if (!session || Date.now() > session.until || (await wasEnded(visit))) return undefined;
  if ('claims' in session) return gateway.authenticator.withClaims(session.claims);
  const caller = gateway.authenticator.withCredential(session.credential);
  return caller?.id === session.id ? caller : undefined;
}

/** The dashboard is most needed when the database is away, so then only the signature and the lock decide. */
async function wasEnded(visit: Visit): Promise<boolean> {
  const ended = sharedRecords(visit.gateway.project, 'signed-out')
    .then((records) => records.get(digest(tokenOf(visit))))
    .catch(() => undefined);
  return (await Promise.race([ended, sleep(DATABASE_PATIENCE_MS, undefined, { ref: false })])) !== undefined;
}

function tokenOf({ request }: Visit): string {
  return String(request.headers[TOKEN_HEADER]);
}

function keepInBrowser(visit: Visit, value: string, lifetimeMs: number): void {
  setCookie(visit, { name: cookieName(visit), value, lifetimeMs, sameSite: 'Strict' });
}

/** Replicas agree on the name, and two gateways on one host do not. */
function cookieName({ gateway }: Visit): string {
  return `session_${stateKey(gateway.project, 'cookie name').toString('hex', 0, 4)}`;
}
