import { own } from '../../base/records.js';
import { catalogServer } from '../../catalog/catalog.js';
import type { Lock, LockedServer } from '../../lock/schema.js';
import type { Finding, ServerChange } from '../schema.js';
import { promiseFindings } from './promise.js';
import { schemaFindings } from './schemas.js';
import { wordingFindings } from './wording.js';

/** Risks that a team may well accept. One that the earlier lock had too is marked as standing, and said briefly. */
export function serverFindings(before: Lock, after: Lock, changes: ServerChange[]): Finding[] {
  const changed = new Map(changes.map((change) => [change.name, change]));
  return Object.entries(after.servers).flatMap(([name, server]) => {
    const findings = findingsOf(name, server);
    const change = changed.get(name);
    const old = change && findings.length > 0 ? findingsOf(name, own(before.servers, name)) : findings;
    const known = new Set(old.map((finding) => JSON.stringify(finding)));
    // A finding quotes only part of a definition, so it is new again whenever any part changes.
    const edited = new Set(change?.definitions.map((definition) => `${definition.kind} ${name}/${definition.name}`));
    if (change?.instructions) edited.add(`server ${name}`);
    return findings.map((finding) =>
      known.has(JSON.stringify(finding)) && !edited.has(finding.subject) ? { ...finding, standing: true } : finding,
    );
  });
}

function findingsOf(name: string, server: LockedServer | undefined): Finding[] {
  if (!server?.spec.enabled) return [];
  const { spec, instructions, prompts, resourceTemplates } = server;
  return [
    ...promiseFindings(name, spec),
    ...wordingFindings(`server ${name}`, { instructions }),
    ...catalogServer(name, server).tools.flatMap(({ definition }) => {
      const subject = `tool ${name}/${definition.name}`;
      return [...wordingFindings(subject, definition), ...schemaFindings(subject, definition)];
    }),
    ...prompts.flatMap((prompt) => wordingFindings(`prompt ${name}/${prompt.name}`, prompt)),
    ...resourceTemplates.flatMap((one) => wordingFindings(`resource template ${name}/${one.uriTemplate}`, one)),
  ];
}
