import type { IncomingHttpHeaders } from 'node:http';
import { digest } from '../base/digest.js';
import type { Lock } from '../lock/schema.js';
import { type Caller, callerOfKey, LOCAL } from './caller.js';

/** Says who a credential belongs to, under one lock. */
export class Authenticator {
  /** By the hash of their key. A look-up by hash tells an observer of its timing nothing about any key. */
  readonly #callers = new Map<string, Caller>();

  constructor(lock: Lock) {
    for (const [name, key] of Object.entries(lock.keys)) {
      const caller = callerOfKey(name, key);
      if (key.previous) {
        const expiresAt = Math.min(Date.parse(key.previous.expires), caller.expiresAt ?? Number.POSITIVE_INFINITY);
        this.#callers.set(key.previous.hash, { ...caller, credential: key.previous.hash, expiresAt });
      }
      this.#callers.set(key.hash, caller);
    }
  }

  identify(token: string): Caller | undefined {
    return this.withCredential(digest(token));
  }

  withCredential(credential: string): Caller | undefined {
    const caller = this.#callers.get(credential);
    return caller && (caller.expiresAt === undefined || Date.now() < caller.expiresAt) ? caller : undefined;
  }

  /** What this lock, at this moment, gives someone who was let in earlier. Nothing if they are revoked or expired. */
  current(caller: Caller): Caller | undefined {
    if (caller.credential === LOCAL) return caller;
    const now = this.withCredential(caller.credential);
    return now?.id === caller.id && now.user === caller.user ? now : undefined;
  }
}

/** The key or token of a request. It is never read from the URL, which ends up in logs. */
export function tokenOf(headers: IncomingHttpHeaders): string | undefined {
  const { authorization, 'x-api-key': apiKey } = headers;
  if (authorization?.slice(0, 7).toLowerCase() === 'bearer ') return authorization.slice(7).trim();
  return typeof apiKey === 'string' ? apiKey : undefined;
}
