import { baseUrlOf } from './base-url.js';
import type { Visit } from './visit.js';

interface Cookie {
  name: string;
  value: string;
  /** 0 removes it. */
  lifetimeMs: number;
  sameSite: 'Strict' | 'Lax';
}

/** Sets a cookie that no script can read and that, where the gateway is reached by HTTPS, goes no other way. */
export function setCookie(visit: Visit, { name, value, lifetimeMs, sameSite }: Cookie): void {
  const attributes = `Path=/; Max-Age=${lifetimeMs / 1000}; HttpOnly; SameSite=${sameSite}`;
  const cookie = `${fullName(visit, name)}=${value}; ${attributes}${isSecure(visit) ? '; Secure' : ''}`;
  visit.response.appendHeader('set-cookie', cookie);
}

export function readCookie(visit: Visit, name: string): string | undefined {
  return visit.request.headers.cookie?.match(`(?:^|; *)${fullName(visit, name)}=([\\w.-]+)`)?.[1];
}

/** `__Host-` keeps a neighbouring subdomain from planting a cookie of its own. */
function fullName(visit: Visit, name: string): string {
  return `${isSecure(visit) ? '__Host-' : ''}yusetu_${name}`;
}

function isSecure(visit: Visit): boolean {
  return baseUrlOf(visit).startsWith('https:');
}
