import { YusetuError } from '../base/errors.js';
import type { LockedProtocol } from '../lock/schema.js';
import { declares } from '../protocol/capabilities.js';
import type { JsonObject } from '../protocol/definitions.js';
import { parseExact } from '../protocol/exact.js';
import { type Members, objectJson, toMembers } from '../protocol/json.js';
import { describeError, isFailure, notificationJson, type Reply } from '../protocol/message.js';
import { eraOf, IMPLEMENTATION, isLegacyVersion, Meta } from '../protocol/revisions.js';
import type { OpenChannel } from './channel.js';
import { withAdvice } from './failures.js';
import type { Call } from './requester.js';
import { Rpc, type RpcEvents } from './rpc.js';

const CLIENT_INFO = JSON.stringify(IMPLEMENTATION);
const RELISTEN_MS = 2000;

/** One server, spoken to in its own era. */
export class Connection {
  readonly modern: boolean;
  readonly #rpc: Rpc;
  readonly #protocol: LockedProtocol;
  readonly #ended = new AbortController();
  readonly #subscriptions = new Map<string, AbortController>();

  constructor(open: OpenChannel, protocol: LockedProtocol, timeout: number, events: RpcEvents) {
    this.modern = eraOf(protocol.version) === 'modern';
    this.#protocol = protocol;
    const closed = (error: Error): void => {
      this.#ended.abort();
      events.closed(error);
    };
    this.#rpc = new Rpc(open, { modern: this.modern, timeout }, { ...events, closed });
  }

  /** The opening exchange of either era. Gives what the server says about itself. */
  async greet(timeout: number): Promise<JsonObject> {
    if (this.modern) return this.query('server/discover', {}, timeout);
    const { version, clientCapabilities } = this.#protocol;
    const hello = { protocolVersion: version, capabilities: clientCapabilities, clientInfo: IMPLEMENTATION };
    const greeting = await this.query('initialize', hello, timeout);
    if (!isLegacyVersion(greeting.protocolVersion)) {
      throw new YusetuError('UNKNOWN_REVISION', `It speaks protocol revision ${greeting.protocolVersion}, which is unknown.`);
    }
    const method = 'notifications/initialized';
    const initialized = { json: notificationJson(method), method };
    const { channel } = this.#rpc;
    if (channel.initialized) await channel.initialized(greeting.protocolVersion, initialized);
    else channel.send(initialized);
    return greeting;
  }

  /** Asks to be told of all that a legacy server tells unasked. Each client's own filter applies later. */
  watch(capabilities: JsonObject): void {
    if (!this.modern) {
      if (declares(capabilities, 'logging')) this.query('logging/setLevel', { level: 'debug' }).catch(() => {});
      return;
    }
    const lists = ['tools', 'prompts', 'resources'].filter((list) => declares(capabilities, list, 'listChanged'));
    if (lists.length > 0) this.#listen(Object.fromEntries(lists.map((list) => [`${list}ListChanged`, true])));
  }

  request(call: Call): Promise<Reply> {
    if (!this.modern) return this.#rpc.request(call);
    const { requester } = call;
    const meta: Members = call.meta ?? new Map();
    meta.set(Meta.version, `"${this.#protocol.version}"`);
    meta.set(Meta.capabilities, JSON.stringify(requester?.capabilities ?? this.#protocol.clientCapabilities));
    if (!meta.has(Meta.clientInfo)) meta.set(Meta.clientInfo, CLIENT_INFO);
    if (requester?.logLevel) meta.set(Meta.logLevel, JSON.stringify(requester.logLevel));
    call.meta = meta;
    return this.#rpc.request(call);
  }

  /** A request of the gateway's own. An error reply is thrown, with the reply's code as its cause. */
  async query(method: string, params: object = {}, timeout?: number): Promise<JsonObject> {
    const reply = await this.request({ method, params: toMembers(params), timeout });
    if (reply.result) return parseExact(objectJson(reply.result)) as JsonObject;
    const { code, message } = describeError(reply.error);
    throw new YusetuError('SERVER_REFUSED', `It answered ${method} with error ${code}: ${message}`, { cause: code });
  }

  notify(method: string): void {
    if (!this.modern) this.#rpc.notify(method);
  }

  async subscribe(uri: string): Promise<void> {
    if (this.modern) this.#subscriptions.set(uri, this.#listen({ resourceSubscriptions: [uri] }));
    else await this.query('resources/subscribe', { uri });
  }

  async unsubscribe(uri: string): Promise<void> {
    if (!this.modern) await this.query('resources/unsubscribe', { uri });
    this.#subscriptions.get(uri)?.abort();
    this.#subscriptions.delete(uri);
  }

  blockedSince(time: number): string | undefined {
    return this.#rpc.channel.blockedSince?.(time);
  }

  /** Where a call failed while the server's network access was blocked, the reply gains how to allow it. */
  explainBlocked(reply: Reply, since: number): Reply {
    const advice = isFailure(reply) ? this.blockedSince(since) : undefined;
    return advice ? withAdvice(reply, advice) : reply;
  }

  close(): Promise<void> {
    return this.#rpc.close();
  }

  /** Keeps a modern listen stream open until it is aborted, the server refuses it or the connection ends. */
  #listen(notifications: object): AbortController {
    const stop = new AbortController();
    const open = async (): Promise<void> => {
      if (stop.signal.aborted || this.#ended.signal.aborted) return;
      const call = { method: 'subscriptions/listen', params: toMembers({ notifications }), timeout: 0, signal: stop.signal };
      const reply = await this.request(call).catch(() => undefined);
      if (!reply?.error) setTimeout(open, RELISTEN_MS).unref();
    };
    open();
    return stop;
  }
}
