import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, YusetuError } from '../../base/errors.js';
import { Slots } from '../../base/slots.js';
import { encodeHeader, mirroredName } from '../../protocol/headers.js';
import { eraOf } from '../../protocol/revisions.js';
import type { Channel, ChannelEvents, Outgoing } from '../channel.js';
import { Abort, type Endpoint, type HttpAnswer, type HttpRequest, send, statusError } from './endpoint.js';

const RESUME_MS = 1000;
const MAX_LISTEN_BACKOFF_MS = 30_000;
/** How long the handshake waits for the standalone stream, and a goodbye for its answer. */
const PATIENCE_MS = 1000;

/** Where an event stream has got to, for taking it up again. */
interface Position {
  lastEventId?: string;
  retryMs: number;
}

/** Streamable HTTP, of either era. */
export class StreamableChannel implements Channel {
  readonly streamPerRequest = true;
  readonly #endpoint: Endpoint;
  readonly #events: ChannelEvents;
  readonly #modern: boolean;
  readonly #open = new Slots<Abort>();
  /** The revision and the session, once they are known. */
  readonly #headers: Record<string, string> = {};

  constructor(endpoint: Endpoint, version: string, events: ChannelEvents) {
    this.#endpoint = endpoint;
    this.#events = events;
    this.#modern = eraOf(version) === 'modern';
    if (this.#modern) this.#headers['mcp-protocol-version'] = version;
  }

  send(message: Outgoing): () => void {
    const abort = new Abort();
    this.#post(message, abort).catch(
      (error: Error) => message.id !== undefined && this.#events.failed(message.id, error),
    );
    return () => abort.abort();
  }

  async initialized(version: string, notification: Outgoing): Promise<void> {
    this.#headers['mcp-protocol-version'] = version;
    await this.#post(notification, new Abort());
    // What a server sends before this stream is open is lost. Some send no headers until they have an event.
    await Promise.race([new Promise<void>((opened) => this.#listen(opened)), sleep(PATIENCE_MS / 4)]);
  }

  async close(): Promise<void> {
    for (const abort of this.#open.values()) abort.abort();
    if (!this.#headers['mcp-session-id']) return;
    const abort = new Abort();
    const goodbye = send(this.#endpoint, { method: 'DELETE', headers: this.#headers }, abort).catch(() => {});
    await Promise.race([goodbye, sleep(PATIENCE_MS, undefined, { ref: false })]);
    abort.abort();
  }

  async #post(message: Outgoing, abort: Abort): Promise<void> {
    const { id } = message;
    const position: Position = { retryMs: RESUME_MS };
    const request = this.#reader('POST', id, position);
    request.body = message.json;
    request.headers['content-type'] = 'application/json';
    this.#mirror(message, request.headers);
    if (message.method === 'initialize') {
      request.onStart = ({ 'mcp-session-id': session }) => {
        if (typeof session === 'string') this.#headers['mcp-session-id'] = session;
      };
    }
    const slot = this.#open.add(abort);
    try {
      const answer = await send(this.#endpoint, request, abort).catch((error) => ifResumable(error, position));
      if (answer?.body !== undefined) this.#read(answer, id, answer.body);
      if (id !== undefined && this.#events.awaits(id)) await this.#resume(id, position, abort);
    } finally {
      this.#open.delete(slot);
    }
  }

  #read(answer: HttpAnswer, id: number | undefined, body: string): void {
    const { status } = answer;
    if (this.#isForgotten(answer)) throw new YusetuError('SESSION_LOST', 'It has forgotten the session.');
    if (status >= 300 && (status === 401 || !isRpcError(body))) throw statusError(answer);
    if (body && id !== undefined) this.#events.message(body, id);
  }

  /** Many servers answer a session that they have forgotten with 400, where the specification says 404. */
  #isForgotten({ status, body = '' }: HttpAnswer): boolean {
    const saysSo = status === 404 || (status === 400 && /session|not initiali[sz]ed/i.test(body));
    return saysSo && 'mcp-session-id' in this.#headers;
  }

  /** A legacy server may end a request's stream early, and give the rest to a GET. The request is not sent again. */
  async #resume(id: number, position: Position, abort: Abort): Promise<void> {
    while (position.lastEventId && !this.#modern && this.#events.awaits(id)) {
      await sleep(position.retryMs);
      const request = this.#reader('GET', id, position);
      const answer = await send(this.#endpoint, request, abort);
      if (answer.body !== undefined) break;
    }
    throw new YusetuError('NO_ANSWER', 'It closed the stream without an answer.');
  }

  /** Keeps the stream open on which a legacy server speaks unasked, if it offers one. */
  async #listen(opened: () => void): Promise<void> {
    const abort = new Abort();
    const position: Position = { retryMs: RESUME_MS };
    this.#open.add(abort);
    let wasOpen = false;
    const onStart = (): void => {
      if (wasOpen) this.#events.interrupted(false);
      wasOpen = true;
      opened();
    };
    for (let failures = 0; !abort.aborted; ) {
      const request = { ...this.#reader('GET', undefined, position), onStart };
      const answer = await send(this.#endpoint, request, abort).catch(() => undefined);
      opened();
      if (wasOpen && answer && this.#isForgotten(answer)) return this.#events.interrupted(true);
      if (answer?.body !== undefined && answer.status < 500) return;
      failures = answer?.body === undefined && answer ? 0 : failures + 1;
      await sleep(Math.min(position.retryMs * 2 ** failures, MAX_LISTEN_BACKOFF_MS), undefined, { ref: false });
    }
  }

  #reader(method: HttpRequest['method'], id: number | undefined, position: Position): HttpRequest {
    const accept = method === 'GET' ? 'text/event-stream' : 'application/json, text/event-stream';
    const headers: Record<string, string> = Object.assign({ accept }, this.#headers);
    if (position.lastEventId) headers['last-event-id'] = position.lastEventId;
    return {
      method,
      headers,
      onEvent: ({ id: eventId, event = 'message', data }) => {
        position.lastEventId = eventId ?? position.lastEventId;
        if (data && event === 'message') this.#events.message(data, id);
      },
      onRetry: (milliseconds) => {
        position.retryMs = Math.min(Math.max(milliseconds, 100), MAX_LISTEN_BACKOFF_MS);
      },
    };
  }

  #mirror({ method, params, headers: further }: Outgoing, headers: Record<string, string>): void {
    for (const [name, value] of further ?? []) if (value !== undefined) headers[name] = encodeHeader(value);
    if (!this.#modern || !method) return;
    headers['mcp-method'] = method;
    const name = params && mirroredName(method, params);
    if (name !== undefined) headers['mcp-name'] = encodeHeader(name);
  }
}

function isRpcError(body: string): boolean {
  return body.includes('"jsonrpc"') && /"error"\s*:\s*\{/.test(body);
}

function ifResumable(error: unknown, position: Position): undefined {
  if (position.lastEventId && codeOf(error) === 'CONNECTION_LOST') return undefined;
  throw error;
}
