import { bearer, keyHash } from './clients.js';
import { fixture, testProject } from './project.js';

export const KEYS = { root: 'key-of-the-admin-0001', ann: 'key-of-ann-000000002', bo: 'key-of-bo-0000000003' };

export const tool = (name: string, fields = {}) => ({ name, inputSchema: { type: 'object' }, ...fields });

export const TOOLS = ['echo', 'fail', 'crash', 'hang'].map((name) => tool(name));

export const moody = (file: string, fields = {}) => ({
  command: process.execPath,
  args: [fixture('moody.cjs'), file],
  ...fields,
});

/** An applied project in which the admin `root` may use all, `ann` the server `notes`, and `bo` only its `echo`. */
export async function operatedProject({ gateway = {}, servers = {}, tools = TOOLS as object[] } = {}) {
  const manifest = {
    gateway: { mode: 'direct', ...gateway },
    servers: { notes: moody('notes.json'), vault: moody('vault.json'), ...servers },
    groups: { writers: { allow: ['notes'] }, readers: { allow: ['notes/echo'] } },
    keys: {
      root: { hash: keyHash(KEYS.root), groups: ['all'], admin: true },
      ann: { hash: keyHash(KEYS.ann), groups: ['writers'] },
      bo: { hash: keyHash(KEYS.bo), groups: ['readers'] },
    },
  };
  const project = testProject(manifest);
  project.env.YUSETU_KEY = undefined;
  project.write('notes.json', JSON.stringify(tools));
  project.write('vault.json', JSON.stringify([tool('open')]));
  await project.ok(['apply', '--yes']);
  return Object.assign(project, { manifest });
}

/** One call of the 2026 protocol, which needs no session. Gives the whole JSON-RPC response. */
export async function call(url: string, key: string, name: string, { params = {}, meta = {}, headers = {} } = {}) {
  const version = '2026-07-28';
  const _meta = {
    'io.modelcontextprotocol/protocolVersion': version,
    'io.modelcontextprotocol/clientCapabilities': {},
    ...meta,
  };
  const response = await fetch(`${url}/mcp`, {
    method: 'POST',
    headers: {
      ...bearer(key),
      ...{ 'content-type': 'application/json', accept: 'application/json, text/event-stream' },
      ...{ 'mcp-protocol-version': version, 'mcp-method': 'tools/call', 'mcp-name': name },
      ...headers,
    },
    body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name, ...params, _meta } }),
  });
  return (await response.json()) as any;
}
