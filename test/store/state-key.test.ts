import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { REPO, start, tempDir } from '../support/project.js';

const script = `
  const { stateKey } = await import(${JSON.stringify(pathToFileURL(join(REPO, 'dist/store/state-key.js')))});
  console.log(stateKey({ dataDir: process.argv[1] }).toString('hex'));`;

const keyIn = (dataDir: string, env = {}) =>
  start(process.execPath, ['--input-type=module', '-e', script, dataDir], { env }).done;

test('processes that start together agree on one private key, which a replica can be given', async () => {
  const dataDir = tempDir();
  const keys = new Set((await Promise.all([1, 2, 3, 4].map(() => keyIn(dataDir)))).map(({ stdout }) => stdout));
  expect([...keys]).toEqual([expect.stringMatching(/^[0-9a-f]{64}\n$/)]);
  expect(readdirSync(dataDir).sort()).toEqual(['.gitignore', 'state.key']);
  const file = join(dataDir, 'state.key');
  if (process.platform !== 'win32') expect(statSync(file).mode & 0o777).toBe(0o600);

  const replica = tempDir();
  expect(keys).toContain((await keyIn(replica, { YUSETU_STATE_KEY: readFileSync(file, 'utf8') })).stdout);
  expect(readdirSync(replica)).toEqual([]);
});

test('refuses a short key', async () => {
  expect((await keyIn(tempDir(), { YUSETU_STATE_KEY: 'secret' })).stderr).toContain('fewer than 32 characters');
});
