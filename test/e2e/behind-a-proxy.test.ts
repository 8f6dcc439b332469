import { beforeAll, expect, test } from 'vitest';
import { chromium, newTab } from '../support/browser.js';
import { certify, openssl } from '../support/certificate.js';
import { identityProvider, listen, logIn, protectedServer } from '../support/identity-provider.js';
import { pathProxy } from '../support/path-proxy.js';
import { keyOf, keysFor, textOf } from '../support/people.js';
import { freePort } from '../support/ports.js';
import { postgres, startPostgres } from '../support/postgres.js';
import { describeWith } from '../support/programs.js';
import { tempDir, testProject } from '../support/project.js';

/** The replicas share the project's files, the state key and PostgreSQL, and nothing else. */
async function deploy() {
  const { base, replicas } = await pathProxy(certify(tempDir()));
  const callbackPort = await freePort();
  const redirect_uris = [`${base}/oauth/callback`, `http://127.0.0.1:${callbackPort}/callback`];
  const idp = await identityProvider({
    clients: [{ client_id: 'gateway', token_endpoint_auth_method: 'none', redirect_uris, grant_types: GRANTS }],
  });
  const [docs, wiki] = [await protectedServer(idp), await protectedServer(idp)];
  const project = testProject({
    gateway: { publicUrl: base },
    servers: {
      docs: { url: docs.url, oauth: { per: 'user', clientId: 'gateway', callbackPort } },
      wiki: { url: wiki.url, oauth: { per: 'user' } },
    },
    keys: keysFor({ ann: {}, bob: {} }),
  });
  Object.assign(project.env, { YUSETU_DATABASE_URL: (await startPostgres()).url, YUSETU_STATE_KEY: 'k'.repeat(32) });
  idp.account = 'operator';
  await Promise.all([logIn(project, 'docs'), logIn(project, 'wiki')]);
  await project.ok(['apply', '--yes']);
  const replica = async () => (await project.serve([], { env: { YUSETU_DATA_DIR: tempDir() } })).url;
  replicas.push(...(await Promise.all([replica(), replica()])));
  return { base, replicas, idp, docs, wiki };
}

const GRANTS = ['authorization_code', 'refresh_token'];

describeWith({ chromium, openssl, postgres }, 'two replicas, under the path of a proxy that ends TLS', () => {
  let deployment: Awaited<ReturnType<typeof deploy>>;
  beforeAll(async () => {
    deployment = await deploy();
  });

  test('an account that is connected in the dashboard serves its person at both, and is refreshed once', async () => {
    const { base, replicas, idp, docs } = deployment;
    const atBoth = (name: string) => Promise.all(replicas.map((url) => textOf(url, keyOf(name), 'docs__whoami')));
    const page = await newTab({ ignoreHTTPSErrors: true });
    await page.goto(`${base}/#/servers?server=docs`);
    await page.getByLabel('Key').fill(keyOf('ann'));
    await page.keyboard.press('Enter');
    idp.account = 'ann';
    await page.getByRole('button', { name: 'Connect', exact: true }).click();
    await page.getByText(`"${base}/mcp"`).waitFor();
    expect(await page.context().cookies()).toContainEqual(
      expect.objectContaining({ name: expect.stringMatching(/^__Host-yusetu_session/), secure: true, httpOnly: true }),
    );
    expect(await atBoth('ann')).toEqual(['ann: read', 'ann: read']);
    expect(await atBoth('bob')).toEqual(Array(2).fill(expect.stringContaining(`${base}/oauth/connect/docs`)));

    docs.refuseTokens();
    expect(await atBoth('ann')).toEqual(['ann: read', 'ann: read']);
    expect(idp.grants.filter((grant) => grant === 'refresh_token')).toHaveLength(1);

    await page.getByRole('button', { name: 'Disconnect' }).click();
    await expect.poll(() => atBoth('ann')).toEqual(Array(2).fill(expect.stringContaining('docs needs a login')));
    expect(page.problems).toEqual([]);
  });

  test("an issuer that registers no clients is given the gateway's own document", async () => {
    const { base, replicas, wiki } = deployment;
    const issuer: string = await listen((_request, response) => {
      const endpoints = { issuer, authorization_endpoint: `${issuer}/authorize`, token_endpoint: `${issuer}/token` };
      const offers = { response_types_supported: ['code'], code_challenge_methods_supported: ['S256'] };
      response.end(JSON.stringify({ ...endpoints, ...offers, client_id_metadata_document_supported: true }));
    });
    wiki.metadata = { authorization_servers: [issuer] };
    const form = { method: 'POST', body: `key=${keyOf('bob')}`, redirect: 'manual' } as const;
    const { headers } = await fetch(`${replicas[0]}/oauth/connect/wiki`, form);
    const asked = new URL(headers.get('location')!).searchParams;
    expect(asked.get('client_id')).toBe(`${base}/oauth/client.json`);
    expect(await (await fetch(`${replicas[1]}/oauth/client.json`)).json()).toMatchObject({
      client_id: asked.get('client_id'),
      redirect_uris: expect.arrayContaining([asked.get('redirect_uri')]),
      token_endpoint_auth_method: 'none',
    });
  });
});
