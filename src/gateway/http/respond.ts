import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { isRecord } from '../../base/records.js';
import { formatSize } from '../../base/units.js';
import { ErrorCode, RpcError } from '../../protocol/errors.js';
import type { Json } from '../../protocol/json.js';
import { MAX_REQUEST_BYTES } from '../../protocol/limits.js';

/** A client gets this long between reads of a large answer, so that one which never reads cannot hold the memory. */
const SLOW_READER_MS = 60_000;
const LARGE_BYTES = 2 ** 18;

/** An error that ends an HTTP request. It is sent as JSON-RPC, which suits MCP clients and reads well for the rest. */
export class HttpError extends RpcError {
  readonly status: number;
  readonly headers: OutgoingHttpHeaders | undefined;

  constructor(
    status: number,
    message: string,
    { code, headers }: { code?: number; headers?: OutgoingHttpHeaders } = {},
  ) {
    super(code ?? ErrorCode.invalidRequest, message);
    this.status = status;
    this.headers = headers;
  }
}

export function sendJson(response: ServerResponse, status: number, json: Json, headers?: OutgoingHttpHeaders): void {
  sendPieces(response, status, [json], headers);
}

/** Sends JSON that is in pieces, in one write. */
export function sendPieces(
  response: ServerResponse,
  status: number,
  pieces: (Json | Buffer)[],
  headers?: OutgoingHttpHeaders,
): void {
  // Node would measure a long text once more to write it, and copy it behind the headers.
  const chunks =
    pieces.length === 1 ? pieces : pieces.map((piece) => (typeof piece === 'string' ? Buffer.from(piece) : piece));
  let length = 0;
  for (const chunk of chunks) length += Buffer.byteLength(chunk);
  if (length > LARGE_BYTES) response.setTimeout(SLOW_READER_MS, () => response.destroy());
  response.writeHead(status, Object.assign({ 'content-type': 'application/json', 'content-length': length }, headers));
  const last = chunks.pop();
  // The socket is corked until the next tick, or until `end`.
  for (const chunk of chunks) response.write(chunk);
  response.end(last);
}

/** `Retry-After`, for an error that says when to try again. */
export function retryHeader({ data }: RpcError): OutgoingHttpHeaders | undefined {
  const wait = isRecord(data) ? data.retryAfterMs : undefined;
  return typeof wait === 'number' ? { 'retry-after': String(Math.ceil(wait / 1000)) } : undefined;
}

/** A JSON body, as text. Other types are refused, as a web page could send those to any address without asking. */
export function readJsonBody(request: IncomingMessage): Promise<string> {
  if (!/^application\/json\s*(;|$)/i.test(request.headers['content-type'] ?? '')) {
    throw new HttpError(415, 'The Content-Type must be application/json.');
  }
  return readBody(request);
}

export function readBody(request: IncomingMessage, limit = MAX_REQUEST_BYTES): Promise<string> {
  return new Promise((resolve, reject) => {
    const refuse = (): void =>
      reject(new HttpError(413, `The request is larger than the limit of ${formatSize(limit)}.`));
    if (Number(request.headers['content-length']) > limit) return refuse();
    const chunks: Buffer[] = [];
    let size = 0;
    request.on('data', (chunk: Buffer) => {
      size += chunk.length;
      if (size <= limit) chunks.push(chunk);
      else if (chunks.splice(0).length > 0 || size === chunk.length) refuse();
    });
    request.on('end', () => resolve((chunks.length === 1 && chunks[0] ? chunks[0] : Buffer.concat(chunks)).toString()));
    request.on('error', () => reject(new HttpError(400, 'The request was cut short.')));
  });
}
