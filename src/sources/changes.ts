import { isDeepStrictEqual } from 'node:util';
import type { ServerSpec } from '../lock/schema.js';
import { isolationOf, SOURCE_FIELDS, sourceKind } from '../lock/source.js';

type Field = keyof ServerSpec;

/** Whether the source itself is new, so that the old commit, version or digest no longer answers it. */
export function needsPinning(spec: ServerSpec, previous: ServerSpec | undefined): boolean {
  if (['command', 'url'].includes(sourceKind(spec))) return false;
  return !previous || differs(spec, previous, [...SOURCE_FIELDS, 'ref']);
}

/** Whether `apply` has something new to fetch, install or build. */
export function needsBuild(spec: ServerSpec, previous: ServerSpec | undefined): boolean {
  if (!['git', 'npm', 'pypi', 'image'].includes(sourceKind(spec))) return false;
  if (!previous || needsPinning(spec, previous)) return true;
  if (isolationOf(spec) !== isolationOf(previous)) return true;
  return differs(spec, previous, ['path', 'install', 'build', 'dockerfile', 'baseImage']);
}

function differs(spec: ServerSpec, previous: ServerSpec, fields: Field[]): boolean {
  return fields.some((field) => !isDeepStrictEqual(spec[field], previous[field]));
}
