// What the gateway remembers while a browser is away at an authorization server.
import { randomBytes } from 'node:crypto';
import { digest, shortDigest } from '../../base/digest.js';
import { seal, unseal } from '../../store/sealed.js';
import { sharedRecords } from '../../store/shared-records.js';
import { baseUrlOf } from '../http/base-url.js';
import type { Visit } from '../http/visit.js';

const LIFETIME_SECONDS = 600;

type Kind = 'login' | 'sign-in' | 'signed-in';

/** Keeps a value that only this browser can claim, once, at any replica. */
export async function leaveErrand(visit: Visit, kind: Kind, state: string, value: unknown): Promise<void> {
  const { project } = visit.gateway;
  const secret = randomBytes(32).toString('base64url');
  const name = recordName(kind, state, secret);
  await (await sharedRecords(project, 'errands')).set(name, await seal(project, name, value), LIFETIME_SECONDS * 1000);
  setCookie(visit, state, secret, LIFETIME_SECONDS);
}

export async function claimErrand<T>(visit: Visit, kind: Kind, state: string | null): Promise<T | undefined> {
  const { project } = visit.gateway;
  const secret = state && visit.request.headers.cookie?.match(`(?:^|; *)${cookieName(visit, state)}=([\\w-]+)`)?.[1];
  if (!state || !secret) return undefined;
  setCookie(visit, state, '', 0);
  const name = recordName(kind, state, secret);
  return unseal<T>(project, name, await (await sharedRecords(project, 'errands')).take(name));
}

function recordName(kind: Kind, state: string, secret: string): string {
  return `${kind} ${digest(`${state} ${secret}`)}`;
}

function setCookie(visit: Visit, state: string, value: string, seconds: number): void {
  const attributes = `Path=/; Max-Age=${seconds}; HttpOnly; SameSite=Lax${isSecure(visit) ? '; Secure' : ''}`;
  visit.response.appendHeader('set-cookie', `${cookieName(visit, state)}=${value}; ${attributes}`);
}

/** The prefix keeps a neighbouring subdomain from planting a cookie of its own. */
function cookieName(visit: Visit, state: string): string {
  return `${isSecure(visit) ? '__Host-' : ''}yusetu_${shortDigest(state)}`;
}

function isSecure(visit: Visit): boolean {
  return baseUrlOf(visit).startsWith('https:');
}
