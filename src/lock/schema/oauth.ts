import { type Static, Type } from '@sinclair/typebox';
import { fields, oneOf, optional, text, texts } from '../../base/schema.js';

const oauthOptions = fields({
  per: optional(oneOf(['all', 'user'], { description: 'One login for everyone (the default), or one for each user.' })),
  scopes: optional(texts('The scopes to ask for. Default: those that the server names.')),
  clientId: optional(text('A client that is registered already.')),
  clientSecret: optional(text("A reference to that client's secret.")),
});

export const oauthSettings = Type.Union([Type.Boolean(), oauthOptions], {
  description: 'URL: log in to the server with OAuth.',
});

export type OAuthOptions = Static<typeof oauthOptions>;
