import type { OutgoingHttpHeaders, ServerResponse } from 'node:http';
import type { Json } from '../../protocol/json.js';
import { type Reply, responseJson, responsePieces } from '../../protocol/message.js';
import { MAX_BACKLOG_BYTES, type Outlet } from '../outlet.js';
import { sendJson, sendPieces } from './respond.js';

const STREAM_HEADERS = {
  'content-type': 'text/event-stream',
  'cache-control': 'no-cache, no-transform',
  'x-accel-buffering': 'no',
};

/** An HTTP response that becomes an event stream once there is more to send than one answer. */
export class EventStream implements Outlet {
  readonly #response: ServerResponse;
  #lastBacklog = 0;
  #answered = false;

  constructor(response: ServerResponse) {
    this.#response = response;
  }

  get open(): boolean {
    return !this.#answered && !this.#response.writableEnded && !this.#response.destroyed;
  }

  send(json: Json): boolean {
    return this.#response.writableLength <= MAX_BACKLOG_BYTES && this.event('message', json);
  }

  event(name: string, data: string): boolean {
    return this.#write(`event: ${name}\ndata: ${data}\n\n`);
  }

  heartbeat(): void {
    const backlog = this.#response.writableLength;
    // A client that is far behind, and has read nothing since the last heartbeat, is not coming back.
    if (this.#lastBacklog > MAX_BACKLOG_BYTES && backlog >= this.#lastBacklog) this.#response.destroy();
    else this.#write(':\n\n');
    this.#lastBacklog = backlog;
  }

  /** Ends with the answer to a request. */
  answer(id: Json, reply: Reply, status: number, headers?: OutgoingHttpHeaders): void {
    if (this.#response.headersSent) this.end(responseJson(id, reply));
    else if (this.open) {
      this.#answered = true;
      // Written together at the end of the turn, answers wake their clients less often: a tenth of a call's cost.
      setImmediate(sendPieces, this.#response, status, responsePieces(id, reply), headers);
    }
  }

  /** Ends with this message, if any: as the last event, or as plain JSON if nothing came before it. */
  end(json?: Json): void {
    if (!this.open) return;
    if (json !== undefined && !this.#response.headersSent) {
      sendJson(this.#response, 200, json);
      return;
    }
    if (json === undefined) this.#write(':\n\n');
    else this.event('message', json);
    this.#response.end();
  }

  #write(text: string): boolean {
    const response = this.#response;
    if (!this.open) return false;
    if (!response.headersSent) {
      if (!/text\/event-stream|\*\/\*/.test(response.req.headers.accept ?? '*/*')) return false;
      response.writeHead(200, STREAM_HEADERS);
    }
    response.write(text);
    return true;
  }
}
