import type { Members } from '../protocol/json.js';
import type { Scope } from './scope.js';
import type { Origin } from './scopes.js';

/** A client that can be told of changes: a legacy session, or a modern listen stream. */
export interface Listener {
  readonly origin: Origin;
  /** The scope that it last knew. */
  scope: Scope | undefined;
  /** What ends each of its resource subscriptions, by the URI that it knows. */
  readonly subscriptions: Map<string, () => void>;
  notify(method: string, params?: Members): void;
  heartbeat(): void;
  close(): void;
}

/** Tells a listener of each list that differs in its new scope, and ends the subscriptions that it has lost. */
export function moveListener(listener: Listener, scope: Scope | undefined): void {
  const before = listener.scope;
  listener.scope = scope;
  if (before === scope) return;
  const differs = (list: (of: Scope) => string): boolean => (before && list(before)) !== (scope && list(scope));
  const resources = (of: Scope): string =>
    of.templates() +
    of
      .resourceServers()
      .map(({ server }) => server.name)
      .join();
  if (differs((of) => of.tools('legacy'))) listener.notify('notifications/tools/list_changed');
  if (differs((of) => of.prompts())) listener.notify('notifications/prompts/list_changed');
  if (differs(resources)) listener.notify('notifications/resources/list_changed');
  for (const [uri, unsubscribe] of listener.subscriptions) {
    if (scope?.locate(uri).length) continue;
    listener.subscriptions.delete(uri);
    unsubscribe();
  }
}

export function endSubscriptions({ subscriptions }: Listener): void {
  for (const unsubscribe of subscriptions.values()) unsubscribe();
  subscriptions.clear();
}
