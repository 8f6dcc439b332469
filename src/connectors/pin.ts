import type { Project } from '../base/project.js';
import type { PinFiles, ServerSpec } from '../lock/schema.js';
import type { Resolve } from '../secrets/resolve.js';
import type { OpenApiSettings } from './schema.js';

/** What a connector takes from outside the manifest, to be kept in `yusetu.pins/`. Only `openapi` takes anything. */
export async function pinConnector(project: Project, spec: ServerSpec, resolve: Resolve): Promise<PinFiles> {
  if (spec.builtin !== 'openapi') return {};
  const { pinApi } = await import('./openapi/pin.js');
  return pinApi(project, spec.with as OpenApiSettings, (value) => resolve(value, spec.owner));
}
