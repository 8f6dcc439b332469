import { explain } from '../../base/errors.js';
import { log } from '../../base/log.js';
import { usesOAuth } from '../../oauth/login.js';
import type { Gateway } from '../gateway.js';

/** Deletes the logins of removed users and servers, now and after each reload. */
export function followRemovals(gateway: Gateway): void {
  let previous = gateway.lock;
  const sweep = async (): Promise<void> => {
    const mayHaveLogins = usesOAuth(previous) || usesOAuth(gateway.lock);
    previous = gateway.lock;
    if (!mayHaveLogins) return;
    try {
      await (await import('../../oauth/removed-logins.js')).deleteRemovedLogins(gateway.project, gateway.lock);
    } catch (error) {
      log.warn(`Could not delete the logins of removed users and servers: ${explain(error)}`);
    }
  };
  gateway.events.on('reload', sweep);
  sweep();
}
