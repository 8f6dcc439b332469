import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { runConformance } from '../support/conformance.js';
import { fixture, REPO } from '../support/project.js';

/** A few at a time: the suite's own runner would start them all at once, and starve them. */
async function expectToPass(scenario: string, revision: string) {
  const command = `${process.execPath} ${fixture('conformance-client.js')}`;
  const { code, stdout, stderr } = await runConformance(
    [
      'client',
      '--command',
      command,
      '--scenario',
      scenario,
      '--spec-version',
      revision,
      '--force',
      '--timeout',
      '90000',
    ],
    { env: { NODE_OPTIONS: `--import=${pathToFileURL(fixture('on-loopback.js'))}` } },
  );
  expect(stdout + stderr).toMatch(/Passed: ([1-9]\d*)\/\1, 0 failed, 0 warnings/);
  expect(code, stdout + stderr).toBe(0);
}

describe.each([
  ['2025-11-25', 18],
  ['2026-07-28', 32],
])('as a client of %s', (revision, count) => {
  const requirements = join(REPO, `node_modules/@modelcontextprotocol/conformance/requirements/${revision}.yaml`);
  const scenarios: string[] = parse(readFileSync(requirements, 'utf8')).client;

  test(`there are ${count} required scenarios`, () => expect(scenarios).toHaveLength(count));
  test.concurrent.each(scenarios)('%s', (scenario) => expectToPass(scenario, revision));
});

test.concurrent.each(['auth/client-credentials-basic', 'auth/client-credentials-jwt'])('the extension %s', (scenario) =>
  expectToPass(scenario, '2026-07-28'),
);
