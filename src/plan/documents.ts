import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { readText } from '../base/files.js';
import type { Project } from '../base/project.js';
import { pinFileDigest } from '../lock/pins.js';
import type { Pin } from '../lock/schema.js';
import type { Draft } from './compile/draft.js';

/** A server whose local OpenAPI document was edited has to be pinned and run again. */
export async function withEditedDocuments(project: Project, { lock, pending }: Draft): Promise<Draft> {
  const edited: string[] = [];
  for (const [name, { spec, pin }] of Object.entries(lock.servers)) {
    if (spec.enabled && (await hasEditedDocument(project, pin))) edited.push(name);
  }
  return { lock, pending: new Set([...pending, ...edited]) };
}

/** A missing file is no edit: a host may be given the pins without the documents. */
async function hasEditedDocument({ root }: Project, { documents = {} }: Pin): Promise<boolean> {
  for (const [name, pinned] of Object.entries(documents)) {
    const path = resolve(root, name);
    if (!statSync(path, { throwIfNoEntry: false })?.isFile()) continue;
    if (pinFileDigest((await readText(path)) ?? '') !== pinned) return true;
  }
  return false;
}
