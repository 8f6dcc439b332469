import { once } from 'node:events';
import { createServer, request as forward } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { legacyClient, modernClient } from '../support/clients.js';
import { postgres, startPostgres } from '../support/postgres.js';
import { describeWith } from '../support/programs.js';
import { tempDir, testProject } from '../support/project.js';
import { callOf, keysNamed, openSession, post, postModern, puppet, textOf } from '../support/puppet.js';

/** Gives each request to the next replica, and passes over one that takes no connection. */
async function roundRobin(replicas: string[]) {
  let turn = 0;
  const server = createServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray());
    const attempt = () =>
      forward(replicas[turn++ % replicas.length]! + request.url, {
        method: request.method,
        headers: request.headers,
        agent: false,
      })
        .on('response', (answer) =>
          answer.on('error', () => response.destroy()).pipe(response.writeHead(answer.statusCode!, answer.headers)),
        )
        .on('error', (error: any) => (error.code === 'ECONNREFUSED' ? attempt() : response.destroy()))
        .end(body);
    attempt();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`;
}

describeWith({ postgres }, 'two replicas', () => {
  async function replicas() {
    const server = await puppet();
    const servers = { s: server.spec, own: { ...server.spec, share: 'session' } };
    const project = testProject({ servers, keys: keysNamed({ ann: {}, slow: { rateLimit: '4/h' } }) });
    await project.ok(['apply', '--yes']);
    Object.assign(project.env, { YUSETU_DATABASE_URL: (await startPostgres()).url, YUSETU_STATE_KEY: 'k'.repeat(40) });
    const start = () => project.serve([], { env: { YUSETU_DATA_DIR: tempDir() } });
    const [a, b] = [await start(), await start()];
    return { project, server, a, b, mcp: await roundRobin([a.url, b.url]) };
  }

  test('serve clients of both eras, share a rate limit and an audit, and lose only the calls of one that is killed', async () => {
    const { project, server, a, b, mcp } = await replicas();
    const clients = [await legacyClient(mcp, 'key-ann'), await modernClient(mcp, 'key-ann')];
    const useAll = async () => {
      for (const client of clients) {
        for (const _turn of [1, 2])
          expect((await client.listTools()).tools.map(({ name }) => name)).toContain('s__echo');
        for (const turn of ['one', 'two'])
          expect(textOf(await client.callTool({ name: 's__echo', arguments: { turn } }))).toContain(turn);
      }
    };
    await useAll();

    const statuses = [];
    for (let call = 0; call < 6; call++)
      statuses.push((await post(mcp, callOf('s__echo'), { key: 'key-slow' })).status);
    expect(statuses).toEqual([200, 200, 200, 200, 429, 429]);
    await expect.poll(async () => (await project.ok(['audit', '--json'])).stdout.trim().split('\n')).toHaveLength(10);

    const inFlight = [a, b].map(({ url }) =>
      post(`${url}/mcp`, callOf('s__wait', { tag: 'it' })).then(
        ({ result }) => textOf(result),
        () => 'lost',
      ),
    );
    await expect.poll(() => server.noted('wait')).toHaveLength(2);
    await a.stop('SIGKILL');
    server.setScript({ release: true });
    expect(await Promise.all(inFlight)).toEqual(['lost', 'waited it']);
    await useAll();
  });

  test('say that affinity is needed for what lives in one of them', async () => {
    const { a, b } = await replicas();
    const headers = await openSession(`${a.url}/mcp`);
    expect((await post(`${b.url}/mcp`, callOf('own__echo'), { headers })).error.message).toContain('affinity');

    const ask = { name: 's__ask', arguments: { method: 'roots/list' } };
    const options = { capabilities: { roots: {} } };
    const { requestState } = (await postModern(`${a.url}/mcp`, 'tools/call', ask, options)).result;
    expect((await postModern(`${b.url}/mcp`, 'tools/call', { ...ask, requestState }, options)).error.message).toContain(
      'affinity',
    );
  });
});
