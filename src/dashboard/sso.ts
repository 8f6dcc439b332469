import { baseUrlOf } from '../gateway/http/base-url.js';
import { HttpError } from '../gateway/http/respond.js';
import { pageHandler, redirect } from '../gateway/oauth/pages.js';
import { beginSignIn, takeSignIn } from '../gateway/oauth/sign-in.js';
import { startSession } from './session.js';

/** The browser comes here twice: to be sent to the identity provider, and when it is back. */
export const serveSso = pageHandler('Not signed in', async (visit) => {
  if (visit.query === '') return redirect(visit, await beginSignIn(visit, visit.path));
  const claims = await takeSignIn(visit);
  const caller = claims && visit.gateway.authenticator.withClaims(claims);
  if (!caller) throw new HttpError(400, 'This sign-in is over. Open the dashboard and start again.');
  redirect(visit, `${baseUrlOf(visit)}/#token=${startSession(visit, caller)}`);
});
