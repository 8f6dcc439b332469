import { realpath } from 'node:fs/promises';
import { dirname, resolve as resolvePath, sep } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { YusetuError } from '../../base/errors.js';
import type { Project } from '../../base/project.js';
import { redact } from '../../base/redact.js';
import type { PinFiles } from '../../lock/schema.js';
import { stringifyExact } from '../../protocol/exact.js';
import type { Resolve } from '../../secrets/resolve.js';
import { httpUrl, withLowerCaseNames } from '../http.js';
import type { OpenApiSettings } from '../schema.js';
import { API_FILE } from './api.js';
import { compileApi } from './compile/compile.js';
import { nameOf, readDocument } from './compile/source.js';

/** Keeps every operation, so that a change of filters does not have to read the document again. */
export async function pinApi(project: Project, settings: OpenApiSettings, resolve: Resolve): Promise<PinFiles> {
  const source = await resolve(settings.spec);
  const url = source.includes('://') ? httpUrl(source, 'with.spec') : pathToFileURL(resolvePath(project.root, source));

  // The headers are the service's. A document on another host is fetched without them.
  const service =
    url.protocol === 'file:' ? undefined : httpUrl(await resolve(settings.baseUrl ?? url.href), 'with.baseUrl');
  const headers = service?.origin === url.origin ? withLowerCaseNames(await resolve(settings.headers ?? {})) : {};
  const api = await compileApi(url, async (wanted) => {
    await checkNearby(wanted, url, project);
    return readDocument(wanted, ({ origin }) => (origin === url.origin ? headers : {}));
  });

  const text = `${stringifyExact(api, 1)}\n`;
  if (redact(text) !== text) {
    throw new YusetuError(
      'SECRET_IN_PIN',
      'The document holds the value of a secret, which would be committed with its pin.',
      {
        hint: 'Remove it from a copy of the document, and name that in with.spec.',
      },
    );
  }
  return { [API_FILE]: text };
}

/** A document must not make `apply` read the machine's other files, or reach other hosts. */
async function checkNearby(wanted: URL, document: URL, project: Project): Promise<void> {
  if (wanted === document) return;
  if (document.protocol !== 'file:' && wanted.origin === document.origin) return;
  if (document.protocol === 'file:' && wanted.protocol === 'file:' && /\.(json|ya?ml)$/i.test(wanted.pathname)) {
    const folders = await Promise.all(
      [project.root, dirname(fileURLToPath(document))].map((folder) => realpath(folder)),
    );
    const path = await realpath(wanted).catch(() => fileURLToPath(wanted));
    if (folders.some((folder) => path.startsWith(folder + sep))) return;
  }
  throw new YusetuError('BAD_OPENAPI', `${nameOf(document)} refers to ${nameOf(wanted)}.`, {
    hint: "A $ref may lead only to the document's own host, or to JSON and YAML files in its folder or the project.",
  });
}
