import { callerOfKey } from '../../auth/caller.js';
import { YusetuError } from '../../base/errors.js';
import { own, sortedEntries } from '../../base/records.js';
import { buildCatalog } from '../../catalog/catalog.js';
import { matchesGlob } from '../../catalog/patterns.js';
import { buildView } from '../../catalog/view.js';
import type { Lock } from '../../lock/schema.js';
import type { AuditFilter } from '../../store/audit/filter.js';
import { readUsedTools } from '../../store/audit/read.js';
import type { Connection } from '../../store/connection.js';

export interface UnusedTool {
  key: string;
  server: string;
  tool: string;
}

/** The tools that a key may use and has no call to. */
export async function findUnusedTools(connection: Connection, lock: Lock, filter: AuditFilter): Promise<UnusedTool[]> {
  if (filter.key !== undefined && !own(lock.keys, filter.key)) {
    throw new YusetuError('NO_KEY', `The lock has no key named ${filter.key}.`, { hint: 'See `yusetu keys list`.' });
  }
  const identify = ({ key, server, tool }: UnusedTool): string => `${key} ${server} ${tool}`;
  const used = new Set((await readUsedTools(connection, filter)).map(identify));
  const catalog = buildCatalog(lock);
  return sortedEntries(lock.keys)
    .map(([name, key]) => callerOfKey(name, key))
    .filter(({ id, user }) => id === (filter.key ?? id) && user === (filter.owner ?? user))
    .flatMap((caller) =>
      [...buildView(catalog, caller).tools.values()]
        .map(({ server, definition }) => ({ key: caller.id, server, tool: definition.name }))
        .filter(
          ({ server, tool }) => matchesGlob(filter.server ?? '*', server) && matchesGlob(filter.tool ?? '*', tool),
        )
        .filter((grant) => !used.has(identify(grant))),
    );
}
