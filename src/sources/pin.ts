import type { Pin, ServerSpec } from '../lock/schema.js';
import type { Pinned, ServerContext } from './source.js';

export { needsBuild, needsPinning } from './changes.js';

/** Fixes a server's source. What `previous` fixed stays, unless the source changed or this is an upgrade. */
export async function pinServer(
  _context: ServerContext,
  _previous: ({ spec: ServerSpec } & Pinned) | undefined,
  _options: { upgrade: boolean },
): Promise<Pinned> {
  return { pin: {}, files: {} };
}

/** What a public source resolves to now. Runs no server code, decrypts nothing and needs no engine. */
export async function previewPin(_context: ServerContext): Promise<Pin | undefined> {
  return undefined;
}
