import { ErrorCode } from '../protocol/errors.js';
import { objectJson } from '../protocol/json.js';
import type { Reply } from '../protocol/message.js';
import type { AuditRecord, AuditSettings, Outcome } from '../store/audit-log.js';
import type { Exchange } from './exchange.js';

/** These are recorded however they end. Any other request is recorded only if it is refused. */
export const CALLS = new Set(['tools/call', 'prompts/get', 'resources/read']);

const OUTCOMES = new Map<number, Outcome>([
  [ErrorCode.timeout, 'timeout'],
  [ErrorCode.cancelled, 'cancelled'],
  [ErrorCode.rateLimited, 'rate-limited'],
  [ErrorCode.unavailable, 'error'],
  [ErrorCode.internal, 'error'],
  [ErrorCode.methodNotFound, 'error'],
]);

const MAX_SUBJECT_LENGTH = 256;

export function callRecord(
  exchange: Exchange,
  reply: Reply,
  durationMs: number,
  lock: string,
  settings: AuditSettings,
): AuditRecord | undefined {
  const outcome = outcomeOf(exchange, reply);
  if (!CALLS.has(exchange.method) && outcome !== 'refused' && outcome !== 'rate-limited') return undefined;
  const { caller } = exchange.origin;
  return {
    time: exchange.arrived,
    key: caller.id,
    owner: caller.user,
    server: exchange.server || serverAskedFor(exchange),
    tool: exchange.subject.slice(0, MAX_SUBJECT_LENGTH),
    method: exchange.method,
    outcome,
    durationMs,
    requestBytes: exchange.bytes,
    resultBytes: sizeOf(reply),
    lock,
    arguments: settings.arguments ? exchange.params.get('arguments') : undefined,
    result: settings.results ? (reply.result ? objectJson(reply.result) : reply.error) : undefined,
  };
}

/** For a refusal. It is not looked up, as people read their own records and would learn which hidden tools exist. */
function serverAskedFor({ origin, subject }: Exchange): string {
  return origin.address.server ?? subject.slice(0, Math.max(subject.indexOf('__'), 0)).slice(0, MAX_SUBJECT_LENGTH);
}

function outcomeOf({ error }: Exchange, { result }: Reply): Outcome {
  if (error) return OUTCOMES.get(error.code) ?? 'refused';
  if (!result) return 'error';
  return result.get('isError') === 'true' ? 'tool-error' : 'ok';
}

/** The length of the reply's JSON, without writing it out. */
function sizeOf(reply: Reply): number {
  if (!reply.result) return Buffer.byteLength(reply.error);
  let size = reply.result.size === 0 ? 2 : 1;
  for (const [name, value] of reply.result) size += name.length + Buffer.byteLength(value) + '"":,'.length;
  return size;
}
