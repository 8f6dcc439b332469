// `requestState` travels through the client, so it is signed and bound to the caller, the request and an expiry.
import { withSortedKeys } from '../../base/records.js';
import { invalidParams } from '../../protocol/errors.js';
import { type Json, stringOf } from '../../protocol/json.js';
import type { Reply } from '../../protocol/message.js';
import type { Requester } from '../../upstream/requester.js';
import type { Route } from '../relay.js';
import { ANSWER_WITHIN_MS } from '../session.js';
import { needsInput } from './results.js';

const MAX_PARSED_LENGTH = 2 ** 20;

/** A modern client and a modern server: the server's own state goes out inside the gateway's, and comes back as it was. */
export async function withSealedState(route: Route, work: (requester: Requester) => Promise<Reply>): Promise<Reply> {
  const { exchange } = route;
  const returned = openState(route);
  if (returned !== undefined) exchange.params.set('requestState', returned);
  const reply = await work(exchange);
  const state = needsInput(reply) ? reply.result?.get('requestState') : undefined;
  if (state !== undefined) reply.result?.set('requestState', sealState(route, state));
  return reply;
}

export function sealState(route: Route, state: string): Json {
  return JSON.stringify(route.gateway.signer.seal([state, Date.now() + ANSWER_WITHIN_MS], bindingOf(route)));
}

/** Takes the state out of a retry. Nothing for a first try. */
export function openState(route: Route): string | undefined {
  const { params } = route.exchange;
  const token = params.get('requestState');
  if (token === undefined) return undefined;
  params.delete('requestState');
  const [state, expiresAt = 0] =
    route.gateway.signer.open<[string, number]>(stringOf(token) ?? '', bindingOf(route)) ?? [];
  if (state === undefined) throw invalidParams('The requestState is not one that was given for this request and key.');
  if (Date.now() > expiresAt) throw invalidParams('The requestState has expired. Send the request again without it.');
  return state;
}

function bindingOf({ exchange: { origin, method, server, params }, modernServer }: Route): unknown[] {
  const values = ['name', 'uri', 'arguments'].map((name) => comparable(params.get(name) ?? '{}'));
  return ['state', origin.caller.id, origin.caller.user, method, server, modernServer, values];
}

/** A client may order its members anew for a retry. A long value is not worth the memory to allow for that. */
function comparable(json: Json): unknown {
  return json.length > MAX_PARSED_LENGTH ? json : withSortedKeys(JSON.parse(json));
}
