import fc from 'fast-check';
import { expect, test } from 'vitest';
import { testProject } from '../support/project.js';
import { callOf, keysNamed, post, puppet } from '../support/puppet.js';

const TOOLS = ['get_a', 'get_b', 'set_a'];
const SERVERS = ['one', 'two', 'owned'];
const GROUPS = ['g0', 'g1', 'g2', 'g3', 'g4', 'g5'];

const pattern = fc
  .tuple(fc.constantFrom(...SERVERS, 'o*', '*'), fc.constantFrom('', '/*', '/get_*', '/*_a', '/set_a'))
  .map((parts) => parts.join(''));
const group = fc.record({
  allow: fc.array(pattern, { minLength: 1, maxLength: 3 }),
  block: fc.array(pattern, { maxLength: 2 }),
});
const key = fc.record({
  groups: fc.subarray([...GROUPS, 'all'], { maxLength: 2 }),
  owner: fc.constantFrom('ann', 'bob'),
});

test('what a key can call, by any interface, is what it can list and what the plan said', async () => {
  const seed = 20270102;
  const groups = Object.fromEntries(
    fc.sample(group, { seed, numRuns: GROUPS.length }).map((each, index) => [GROUPS[index], each]),
  );
  const keys = Object.fromEntries(fc.sample(key, { seed, numRuns: 25 }).map((each, index) => [`k${index}`, each]));
  const rawTools = JSON.stringify(TOOLS.map((name) => ({ name, inputSchema: { type: 'object' } })));
  const spec = { ...(await puppet({ script: { rawTools } })).spec, share: 'all' };
  const servers = { one: spec, two: { ...spec, tools: { block: ['get_b'] } }, owned: { ...spec, owner: 'ann' } };
  const project = testProject({ servers, groups, keys: keysNamed(keys) });
  const { access } = JSON.parse((await project.ok(['apply', '--yes', '--json'])).stdout);
  const { url } = await project.serve();

  const views = new Set<string>();
  for (const name of Object.keys(keys)) {
    const options = { key: `key-${name}` };
    const gains = access.find(({ holders }: any) => holders.some((holder: any) => holder.name === name))?.gains ?? [];
    const planned = gains.flatMap(({ tools }: any) => tools).sort();
    const { result } = await post(`${url}/mcp`, { method: 'tools/list' }, options);
    expect(result.tools.map((tool: any) => tool.name)).toEqual(planned);
    views.add(planned.join());

    for (const [server, tool] of SERVERS.flatMap((each) => TOOLS.map((own) => [each, own] as const))) {
      const answers = await Promise.all([
        post(`${url}/mcp`, callOf(`${server}__${tool}`), options),
        post(`${url}/mcp/${server}`, callOf(tool), options),
        post(`${url}/mcp`, callOf('yusetu_call', { mcp: server, tool }), options),
        post(`${url}/api/tools/${server}/${tool}`, '{}', options),
      ]);
      // The server echoes the request that reached it.
      const reached = answers.map(({ text }) => text.includes('tools/call'));
      expect(reached, `${name} calling ${server}/${tool}`).toEqual(
        Array(4).fill(planned.includes(`${server}__${tool}`)),
      );
    }
  }
  expect(views.size).toBeGreaterThan(5);
});
