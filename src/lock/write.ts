import { INVISIBLE } from '../base/printable.js';
import { sortedEntries, withSortedKeys } from '../base/records.js';
import { stringifyExact } from '../protocol/exact.js';
import type { Lock, LockedServer } from './schema.js';

/** The lock's one spelling: settings in order of name, definitions as their server gave them, nothing invisible. */
export function serializeLock(lock: Lock): string {
  const ordered: Lock = {
    lockVersion: lock.lockVersion,
    gateway: withSortedKeys(lock.gateway),
    registry: lock.registry,
    recipients: lock.recipients.toSorted(),
    secrets: withSortedKeys(lock.secrets),
    groups: withSortedKeys(lock.groups),
    keys: withSortedKeys(lock.keys),
    servers: Object.fromEntries(sortedEntries(lock.servers).map(([name, server]) => [name, orderServer(server)])),
  };
  return `${stringifyExact(ordered, 2).replace(INVISIBLE, escapeUnits)}\n`;
}

function orderServer(server: LockedServer): LockedServer {
  return {
    spec: withSortedKeys(server.spec),
    pin: withSortedKeys(server.pin),
    protocol: withSortedKeys(server.protocol),
    capabilities: withSortedKeys(server.capabilities),
    instructions: server.instructions,
    tools: server.tools,
    prompts: server.prompts,
    resourceTemplates: server.resourceTemplates,
  };
}

function escapeUnits(character: string): string {
  return character.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
