import { resolve as resolvePath } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Project } from '../base/project.js';
import type { PinFiles, ServerSpec } from '../lock/schema.js';
import { stringifyExact } from '../protocol/exact.js';
import type { Resolve } from '../secrets/resolve.js';
import { httpUrl } from './http.js';
import { readDocument } from './openapi/source.js';

/** What a connector takes from outside the manifest, to be kept in `yusetu.pins/`. Only `openapi` takes anything. */
export async function pinConnector(project: Project, spec: ServerSpec, resolve: Resolve): Promise<PinFiles> {
  if (spec.builtin !== 'openapi') return {};
  const source = await resolve(String(spec.with?.spec), spec.owner);
  const url = source.includes('://') ? httpUrl(source, 'with.spec') : pathToFileURL(resolvePath(project.root, source));
  return { 'openapi.json': `${stringifyExact(await readDocument(url, () => ({})), 2)}\n` };
}
