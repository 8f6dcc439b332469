import type { Members } from '../protocol/json.js';
import type { Connection } from './connection.js';

export type Subscriber = (params: Members) => void;

/** Who wants to hear of changes to which resource of one server. It outlives the server's restarts. */
export class Subscriptions {
  readonly #byUri = new Map<string, Set<Subscriber>>();

  get size(): number {
    return this.#byUri.size;
  }

  /** The server is asked once for each URI, however many subscribe. */
  async add(uri: string, subscriber: Subscriber, connection: Connection): Promise<void> {
    const others = this.#byUri.get(uri);
    this.#byUri.set(uri, (others ?? new Set<Subscriber>()).add(subscriber));
    if (others) return;
    await connection.subscribe(uri).catch((error) => {
      this.#byUri.delete(uri);
      throw error;
    });
  }

  remove(uri: string, subscriber: Subscriber, connection: Connection | undefined): void {
    const subscribers = this.#byUri.get(uri);
    if (!subscribers?.delete(subscriber) || subscribers.size > 0) return;
    this.#byUri.delete(uri);
    connection?.unsubscribe(uri).catch(() => {});
  }

  async renew(connection: Connection): Promise<void> {
    await Promise.allSettled([...this.#byUri.keys()].map((uri) => connection.subscribe(uri)));
  }

  /** A server may name a part of what was subscribed to, such as a file in a folder. */
  announce(uri: string, params: Members): void {
    const concerned = [...this.#byUri].filter(([of]) => of === uri || uri.startsWith(of.endsWith('/') ? of : `${of}/`));
    for (const subscriber of new Set(concerned.flatMap(([, subscribers]) => [...subscribers])))
      subscriber(new Map(params));
  }
}
