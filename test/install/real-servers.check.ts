// `npm run check:servers`: public servers list the same definitions through the gateway as they do directly.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { ResultSchema } from '@modelcontextprotocol/sdk/types.js';
import { beforeAll, expect, test } from 'vitest';
import { start, tempDir } from '../support/project.js';
import { post, served } from '../support/puppet.js';

const folder = tempDir();

/** The arguments and environment with which each lists its tools, and calls nobody. */
const NPM: Record<string, { args?: string[]; env?: Record<string, string> }> = {
  '@modelcontextprotocol/server-everything': {},
  '@modelcontextprotocol/server-filesystem': { args: [folder] },
  '@modelcontextprotocol/server-memory': {},
  '@modelcontextprotocol/server-sequential-thinking': {},
  '@modelcontextprotocol/server-github': {},
  '@playwright/mcp': {},
  '@upstash/context7-mcp': {},
  '@notionhq/notion-mcp-server': {},
  'firecrawl-mcp': { env: { FIRECRAWL_API_URL: 'http://127.0.0.1:9' } },
  'chrome-devtools-mcp': { args: ['--no-usage-statistics'], env: { CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS: '1' } },
  '@sentry/mcp-server': { env: { SENTRY_ACCESS_TOKEN: '${UNSET:-none}', SENTRY_HOST: 'localhost' } },
};
const PYPI = ['mcp-server-time', 'mcp-server-git', 'mcp-server-fetch'];

function specOf(name: string) {
  if (PYPI.includes(name)) return { command: join(folder, 'python/bin', name), args: [], env: {} };
  const root = join(folder, 'node_modules', name);
  const { bin } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  const { args = [], env = {} } = NPM[name]!;
  return {
    command: process.execPath,
    args: [join(root, typeof bin === 'string' ? bin : Object.values<string>(bin)[0]!), ...args],
    env,
  };
}

beforeAll(async () => {
  for (const [command, ...args] of [
    ['npm', 'install', '--ignore-scripts', '--prefix', folder, ...Object.keys(NPM)],
    ['uv', 'venv', 'python'],
    ['uv', 'pip', 'install', '--python', 'python', ...PYPI],
  ]) {
    const { code, stderr } = await start(command!, args, {
      cwd: folder,
      input: '',
      env: { VIRTUAL_ENV: join(folder, 'python') },
    }).done;
    expect(code, stderr).toBe(0);
  }
}, 900_000);

test.each([...Object.keys(NPM), ...PYPI])('%s', async (name) => {
  const spec = specOf(name);
  const gateway = await served({ real: spec });
  const { protocol } = JSON.parse(gateway.project.read('yusetu.lock')).servers.real;
  const direct = new Client({ name: 'direct', version: '1' }, { capabilities: protocol.clientCapabilities });
  await direct.connect(new StdioClientTransport({ ...spec, stderr: 'ignore' }));

  const byName = (items: any) => items.toSorted((a: any, b: any) => (a.name < b.name ? -1 : 1));
  for (const list of direct.getServerCapabilities()?.prompts ? ['tools', 'prompts'] : ['tools']) {
    const own = await direct.request({ method: `${list}/list` }, ResultSchema);
    expect((await post(`${gateway.mcp}/real`, { method: `${list}/list` })).result[list]).toEqual(byName(own[list]));
  }
  await direct.close();

  // A call starts the server, which compares its tools with the lock. A server refuses these arguments itself.
  const [tool] = (await post(`${gateway.mcp}/real`, { method: 'tools/list' })).result.tools;
  await post(`${gateway.mcp}/real`, { method: 'tools/call', params: { name: tool.name, arguments: 'none' } });
  await gateway.shows(/Server real is running/);
  await gateway.stop();
  expect(gateway.output.stderr).not.toContain('drifted');
});
