import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Gateway } from '../gateway.js';

/** One HTTP request that has passed the checks of its Host and Origin. */
export interface Visit {
  gateway: Gateway;
  request: IncomingMessage;
  response: ServerResponse;
  /** Still percent-encoded. */
  path: string;
  /** Without its question mark. */
  query: string;
}

/** Answers a visit, or throws an `HttpError`. `parts` are the groups of the route's pattern. */
export type Handler = (visit: Visit, parts: (string | undefined)[]) => void | Promise<void>;

export type Route = [pattern: RegExp, handler: Handler];

/** A handler whose code is loaded by the first request for it. */
export function lazy(load: () => Promise<Handler>): Handler {
  let loading: Promise<Handler> | undefined;
  return async (visit, parts) => {
    loading ??= load();
    return (await loading)(visit, parts);
  };
}
