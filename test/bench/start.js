// From launch to the first list, and the memory at rest.
import { setTimeout as sleep } from 'node:timers/promises';
import { project, startMcpProxy, startYusetu, stdioEcho } from './gateways.js';
import { largeProject } from './large-project.js';
import { bodyOf, openClient } from './load.js';
import { compare, printTable, printTargets, residentMegabytes } from './measure.js';

export default async function start() {
  const [small, large] = [project({ echo: stdioEcho() }), largeProject()];
  const timed = (startGateway, tool) => async () => {
    const gateway = await startGateway();
    const client = await openClient(gateway);
    const answer = await client.prepare('tools/list')();
    const time = performance.now() - gateway.launched;
    if (!bodyOf(answer).includes(tool)) throw new Error(`The list has no ${tool}.`);
    await client.prepare('tools/call', { name: tool, arguments: { message: 'hello' } })();
    await sleep(2500);
    const rss = residentMegabytes(gateway.pid);
    await client.close();
    await gateway.stop();
    return { time, rss };
  };
  const results = await compare(
    {
      'mcp-proxy': timed(startMcpProxy, 'echo'),
      Yūsetu: timed(() => startYusetu(small), 'echo__echo'),
      'Yūsetu, 50 servers and 5,000 tools': timed(() => startYusetu(large), 'server0__echo'),
    },
    { runs: 5 },
  );
  const [proxy, ours, oursLarge] = Object.values(results);
  printTable(
    'Start',
    ['Gateway', 'Launch to the first list, ms', 'RSS at rest after a call, MB'],
    Object.entries(results).map(([name, { time, rss }]) => [name, time, rss]),
  );
  printTargets([
    ['Time to the first list: Yūsetu to mcp-proxy', ours.time / proxy.time, '<=', 0.75],
    ['Time to the first list: 5,000 tools to 508', oursLarge.time / ours.time, '<=', 1.5],
    ['RSS at rest: Yūsetu to mcp-proxy', ours.rss / proxy.rss, '<=', 1],
  ]);
}
