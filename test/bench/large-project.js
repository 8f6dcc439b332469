import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { hashOf, KEY, project, stdioEcho } from './gateways.js';

/** With `scale` 1: 50 servers, 5,000 tools, 20 groups and 200 keys. */
export function largeProject(scale = 1) {
  const names = Array.from({ length: 50 * scale }, (_, index) => `server${index}`);
  const groups = Array.from({ length: 20 * scale }, (_, index) => [
    `group${index}`,
    {
      allow: [0, 7, 13, 29].map((step) => names[(index + step) % names.length]).concat(`${names.at(-index)}/list_*`),
      block: [`${names[index]}/delete_*`],
    },
  ]);
  const keys = Array.from({ length: 200 * scale - 1 }, (_, index) => [
    `key${index}`,
    {
      hash: hashOf(`key${index}`),
      groups: [groups[index % groups.length][0], groups[(index * 7 + 3) % groups.length][0]],
    },
  ]);

  // The servers are alike, so one is discovered and its entry in the lock is copied.
  const large = project({ [names[0]]: stdioEcho(100) });
  const lockPath = join(large.dir, 'yusetu.lock');
  const lock = JSON.parse(readFileSync(lockPath, 'utf8'));
  for (const name of names) lock.servers[name] = lock.servers[names[0]];
  writeFileSync(lockPath, JSON.stringify(lock));
  large.manifest = {
    ...large.manifest,
    servers: Object.fromEntries(names.map((name) => [name, stdioEcho(100)])),
    groups: Object.fromEntries(groups),
    keys: { bench: { hash: hashOf(KEY), groups: ['all'], admin: true }, ...Object.fromEntries(keys) },
  };
  large.write(large.manifest);
  large.run('apply', '--yes');
  return large;
}
