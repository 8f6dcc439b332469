import { type Static, Type } from '@sinclair/typebox';
import { fields, mapOf, NAME_PATTERN, optional, text, texts } from '../base/schema.js';
import { groups, keys } from '../lock/schema/access.js';
import { gatewaySettings } from '../lock/schema/gateway.js';
import { serverSpec } from '../lock/schema/server.js';

const manifest = fields(
  {
    version: Type.Literal(1, { description: 'The version of this format.' }),
    gateway: gatewaySettings,
    registry: optional(text('Where `apply` pushes the images that it builds, such as registry.example.com/team/mcp.')),
    secrets: fields(
      { recipients: texts('The age public keys that secrets are encrypted to.', { default: [] }) },
      { default: {}, description: 'Who can read the secrets file.' },
    ),
    servers: mapOf(serverSpec, {
      default: {},
      keys: NAME_PATTERN,
      description: 'The MCP servers, each with one source.',
    }),
    groups,
    keys,
  },
  { title: 'yusetu.yaml' },
);

export default manifest;

export type Manifest = Static<typeof manifest>;
