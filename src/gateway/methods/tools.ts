import type { ExposedTool } from '../../catalog/catalog.js';
import type { ServerView } from '../../catalog/view.js';
import { ErrorCode, invalidParams, RpcError } from '../../protocol/errors.js';
import { decodeHeader, mirroredArguments } from '../../protocol/headers.js';
import type { Reply } from '../../protocol/message.js';
import { requireString } from '../client-message.js';
import type { Method } from '../dispatch.js';
import type { Exchange } from '../exchange.js';
import type { Gateway } from '../gateway.js';
import { relay } from '../relay.js';
import type { Scope } from '../scope.js';

export const listTools: Method = (_gateway, { era }, scope) => ({ result: new Map([['tools', scope.tools(era)]]) });

export const callTool: Method = (gateway, exchange, scope) => {
  const name = requireString(exchange.params, 'name');
  exchange.subject = name;
  const tool = scope.view.tools.get(name);
  if (!tool) throw invalidParams(`Unknown tool: ${name.slice(0, 200)}`);
  if (exchange.era === 'modern' && exchange.headers) checkMirroredArguments(exchange, tool);
  return relayCall(gateway, exchange, scope, tool);
};

/** Relays a call to a tool of the scope, with the arguments that are in the exchange's params. */
export function relayCall(gateway: Gateway, exchange: Exchange, scope: Scope, tool: ExposedTool): Promise<Reply> {
  exchange.subject = tool.definition.name;
  exchange.params.set('name', JSON.stringify(tool.definition.name));
  return relay(gateway, exchange, scope.view.servers.get(tool.server) as ServerView, tool);
}

function checkMirroredArguments({ params, headers }: Exchange, tool: ExposedTool): void {
  for (const [header, value] of mirroredArguments(tool.definition, params.get('arguments'))) {
    const given = decodeHeader(headers?.[header]);
    // `42.0` in the body and `42` in the header are the same integer.
    if (given === value || (given && value && /^-?\d/.test(value) && Number(given) === Number(value))) continue;
    throw new RpcError(ErrorCode.headerMismatch, `The header ${header} does not match the argument that it repeats.`);
  }
}
