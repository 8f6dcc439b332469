import { relative } from 'node:path';
import { explain, YusetuError } from '../../base/errors.js';
import { redact } from '../../base/redact.js';
import { includes, type Selection } from '../compile/compile.js';
import type { Inputs } from '../inputs.js';
import type { Finding } from '../schema.js';
import { listed } from '../words.js';

/** A pin file that is not the one that the lock names stops everything, unless its server is pinned anew or goes. */
export function pinFindings({ project, manifest, previous }: Inputs, upgrade: Selection): Finding[] {
  return [...previous.brokenPins]
    .filter(([name]) => Object.hasOwn(manifest.servers, name) && !includes(upgrade, name))
    .map(([name, { message, hint }]) => ({
      level: 'error',
      code: 'pin-mismatch',
      subject: `server ${name}`,
      message: `has lost its pin: ${message.replace(project.pinsDir, relative(project.root, project.pinsDir))}`,
      hint,
    }));
}

export function conflictFindings({ previous: { state, unconfirmed } }: Inputs): Finding[] {
  if (state !== 'conflicted') return [];
  const names = [...unconfirmed];
  return [
    {
      level: 'warning',
      code: 'merge-conflict',
      subject: 'yusetu.lock',
      message:
        'has merge conflict markers. `yusetu apply` resolves them; all that the two sides differ on is shown anew.',
      hint:
        names.length > 0
          ? `The sides disagree about ${listed(names)}. The pin that fits the manifest is kept, ours if both do; --upgrade moves it.`
          : undefined,
    },
  ];
}

/** `differences` are those between the lock and what the manifest and secrets file give. */
export function staleFindings(differences: string[], level: Finding['level']): Finding[] {
  if (differences.length === 0) return [];
  return [
    {
      level,
      code: 'stale-lock',
      subject: 'yusetu.lock',
      message: 'is out of date: it is not what the manifest and the secrets file give, and a gateway serves the lock.',
      details: differences,
      hint: 'Run `yusetu apply`, and commit the result.',
    },
  ];
}

export function uncheckedFindings(unchecked: Map<string, unknown>): Finding[] {
  return [...unchecked.keys()].sort().map((name) => {
    const error = unchecked.get(name);
    const output = error instanceof YusetuError ? (error.output?.trimEnd().split(/\r?\n/).slice(-5) ?? []) : [];
    const details = [explain(error), ...output].map(redact);
    return { level: 'warning', code: 'not-checked', subject: `server ${name}`, message: 'was not checked.', details };
  });
}
