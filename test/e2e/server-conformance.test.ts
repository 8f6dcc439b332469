import { pathToFileURL } from 'node:url';
import { describe, expect, test } from 'vitest';
import { runConformance } from '../support/conformance.js';
import { fixture } from '../support/project.js';
import { type Era, puppet, served } from '../support/puppet.js';

const FEATURES = pathToFileURL(fixture('puppet/conformance.js')).href;

describe.each(['legacy', 'modern'] as Era[])('the conformance suite, with a %s server behind the gateway', (era) => {
  test.each([
    ['2025-11-25', 30],
    ['2026-07-28', 37],
  ])('passes all of %s', { timeout: 300_000 }, async (revision, scenarios) => {
    const { spec } = await puppet({ era, env: { FEATURES } });
    // Two scenarios have the server change its own lists.
    const gateway = await served(
      { fixture: { ...spec, prefix: false, drift: 'follow' } },
      { gateway: { auth: 'none' }, keys: {} },
    );
    const { code, stdout } = await runConformance(['server', '--url', gateway.mcp, '--requirements', revision]);
    const unscored = new Set(Array.from(stdout.matchAll(/^ +[✓✗] (\S+) \(/gm), ([, name]) => name));
    const scored = [...stdout.matchAll(/^([✓✗]) (\S+): \d+ passed/gm)].filter(([, , name]) => !unscored.has(name));
    expect(scored.filter(([, mark]) => mark === '✗').map(([line]) => line)).toEqual([]);
    expect([code, scored.length]).toEqual([0, scenarios]);
  });
});
