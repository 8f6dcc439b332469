import type { Caller } from '../../auth/caller.js';
import type { Visit } from '../../gateway/http/visit.js';

/** A request of someone who is signed in. */
export interface Asked extends Visit {
  caller: Caller;
  parameters: Partial<Record<string, string>>;
}
