export const OUTCOMES = [
  'ok',
  'tool-error',
  'error',
  'timeout',
  'cancelled',
  'refused',
  'rate-limited',
  'unauthorized',
] as const;

/** `tool-error` is a result with `isError`; `error` is a protocol error, or a server that could not be reached. */
export type Outcome = (typeof OUTCOMES)[number];

/** The outcomes of requests that reached no server. */
export const REFUSALS: readonly Outcome[] = ['refused', 'rate-limited', 'unauthorized'];

export const FAILURES: readonly Outcome[] = ['tool-error', 'error', 'timeout'];

/** One call or refusal. What is not known, such as the key of a stranger, is the empty string. */
export interface AuditRecord {
  /** When the request arrived, in milliseconds since 1970. */
  time: number;
  key: string;
  owner: string;
  server: string;
  /** The server's own name for the tool or prompt. */
  tool: string;
  method: string;
  outcome: Outcome;
  durationMs: number;
  requestBytes: number;
  resultBytes: number;
  /** The digest of the lock in force. */
  lock: string;
  /** How many refusals of strangers this stands for, from its time on. Absent for one. */
  count?: number;
  /** JSON text, unmasked. It is stored only where `gateway.audit` says so. */
  arguments?: string;
  result?: string;
}
