import { redact } from '../../base/redact.js';

const MAX_BODY_LENGTH = 16_384;

/** Arguments or a result as they may be stored. */
export function maskBody(json: string): string {
  return storable(redact(json), MAX_BODY_LENGTH);
}

/** Cut to length, and without what PostgreSQL refuses: NUL and half a surrogate pair. */
export function storable(text: string, maxLength: number): string {
  return (text.length > maxLength ? `${text.slice(0, maxLength)}…` : text).replace(/[\0\p{Cs}]/gu, '\uFFFD');
}
