import { randomBytes } from 'node:crypto';
import type { Claims } from '../../auth/caller.js';
import { identityProvider } from '../../auth/identity-provider.js';
import { type PendingSignIn, redeemSignIn, requestSignIn, type SignInSettings } from '../../auth/sign-in.js';
import { decisiveClaims } from '../../auth/sso-rules.js';
import { baseUrlOf } from '../http/base-url.js';
import { HttpError } from '../http/respond.js';
import type { Visit } from '../http/visit.js';
import { claimErrand, leaveErrand } from './errands.js';
import { limitStrangers, pageHandler, redirect } from './pages.js';

interface Errand {
  pending: PendingSignIn;
  returnPath: string;
}

/** Gives the address to send the browser to. It comes back to `returnPath`, where {@link takeSignIn} says who it is. */
export async function beginSignIn(visit: Visit, returnPath: string): Promise<string> {
  limitStrangers(visit);
  const sso = await settingsOf(visit);
  const pending = await requestSignIn(identityProvider(sso.issuer), sso, `${baseUrlOf(visit)}/oauth/sso/callback`);
  await leaveErrand(visit, 'sign-in', pending.state, { pending, returnPath } satisfies Errand);
  return pending.authorizationUrl;
}

/** Who has just signed in with this browser, if anyone. `Authenticator.withClaims` gives their access. */
export function takeSignIn(visit: Visit): Promise<Claims | undefined> {
  return claimErrand(visit, 'signed-in', new URLSearchParams(visit.query).get('signed_in'));
}

export const serveSignInCallback = pageHandler('Not signed in', async (visit) => {
  const answer = new URLSearchParams(visit.query);
  const errand = await claimErrand<Errand>(visit, 'sign-in', answer.get('state'));
  if (!errand) throw new HttpError(400, 'This sign-in has expired, or was begun in another browser. Start again.');
  const sso = await settingsOf(visit);
  const claims = await redeemSignIn(identityProvider(sso.issuer), sso, errand.pending, answer);
  if (!visit.gateway.authenticator.withClaims(claims)) {
    throw new HttpError(403, `No rule in gateway.sso.rules gives ${claims.sub} access to this gateway.`);
  }
  const ticket = randomBytes(16).toString('base64url');
  await leaveErrand(visit, 'signed-in', ticket, decisiveClaims(sso, claims));
  redirect(visit, `${baseUrlOf(visit)}${errand.returnPath}?signed_in=${ticket}`);
});

async function settingsOf({ gateway }: Visit): Promise<SignInSettings> {
  const { sso } = gateway.lock.gateway;
  if (!sso?.clientId) throw new HttpError(404, 'Signing in with a browser needs gateway.sso.clientId.');
  return { ...sso, clientId: sso.clientId, clientSecret: await gateway.snapshot.resolve(sso.clientSecret) };
}
