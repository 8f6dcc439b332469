// The program that the watchdog runs: it reads lists until its input ends, then ends all that the last list names.
import { createInterface } from 'node:readline';
import { endGroup } from './process-group.js';

let last = '';
for await (const line of createInterface({ input: process.stdin })) last = line;

const charges = last.split(' ').filter(Boolean);
const isGroup = (charge: string): boolean => /^\d+$/.test(charge);

await Promise.allSettled([
  ...charges.filter(isGroup).map((leader) => endGroup(Number(leader))),
  removeContainers(charges.filter((charge) => !isGroup(charge))),
]);

async function removeContainers(names: string[]): Promise<void> {
  if (names.length === 0) return;
  const [{ connectEngine }, { removeContainer }] = await Promise.all([
    import('./connect.js'),
    import('./container.js'),
  ]);
  const engine = await connectEngine();
  await Promise.all(names.map((name) => removeContainer(engine, name)));
}
