// What the gateway remembers while a browser is away at an authorization server.
import { randomBytes } from 'node:crypto';
import { digest, shortDigest } from '../../base/digest.js';
import { seal, unseal } from '../../store/sealed.js';
import { sharedRecords } from '../../store/shared-records.js';
import { readCookie, setCookie } from '../http/cookies.js';
import type { Visit } from '../http/visit.js';

const LIFETIME_MS = 600_000;

type Kind = 'login' | 'sign-in' | 'signed-in';

/** Keeps a value that only this browser can claim, once, at any replica. */
export async function leaveErrand(visit: Visit, kind: Kind, state: string, value: unknown): Promise<void> {
  const { project } = visit.gateway;
  const secret = randomBytes(32).toString('base64url');
  const name = recordName(kind, state, secret);
  await (await sharedRecords(project, 'errands')).set(name, await seal(project, name, value), LIFETIME_MS);
  keepInBrowser(visit, state, secret, LIFETIME_MS);
}

export async function claimErrand<T>(visit: Visit, kind: Kind, state: string | null): Promise<T | undefined> {
  const { project } = visit.gateway;
  const secret = state && readCookie(visit, shortDigest(state));
  if (!state || !secret) return undefined;
  keepInBrowser(visit, state, '', 0);
  const name = recordName(kind, state, secret);
  return unseal<T>(project, name, await (await sharedRecords(project, 'errands')).take(name));
}

function recordName(kind: Kind, state: string, secret: string): string {
  return `${kind} ${digest(`${state} ${secret}`)}`;
}

/** Lax, as the browser comes back from another site. */
function keepInBrowser(visit: Visit, state: string, value: string, lifetimeMs: number): void {
  setCookie(visit, { name: shortDigest(state), value, lifetimeMs, sameSite: 'Lax' });
}
