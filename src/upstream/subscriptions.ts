import type { Members } from '../protocol/json.js';
import type { Connection } from './connection.js';

export type Subscriber = (params: Members) => void;

interface Subscription {
  subscribers: Set<Subscriber>;
  /** Settles when the server has answered the first of them. */
  accepted: Promise<void>;
}

/** Who wants to hear of changes to which resource of one server. It outlives the server's restarts. */
export class Subscriptions {
  readonly #byUri = new Map<string, Subscription>();

  get size(): number {
    return this.#byUri.size;
  }

  /** The server is asked once for each URI, however many subscribe. */
  async add(uri: string, subscriber: Subscriber, connection: Connection): Promise<void> {
    const subscription = this.#byUri.get(uri) ?? {
      subscribers: new Set(),
      accepted: connection.subscribe(uri).catch((error) => {
        this.#byUri.delete(uri);
        throw error;
      }),
    };
    this.#byUri.set(uri, subscription);
    subscription.subscribers.add(subscriber);
    await subscription.accepted;
  }

  remove(uri: string, subscriber: Subscriber, connection: Connection | undefined): void {
    const subscribers = this.#byUri.get(uri)?.subscribers;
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
    for (const subscriber of new Set(concerned.flatMap(([, { subscribers }]) => [...subscribers])))
      subscriber(new Map(params));
  }
}
