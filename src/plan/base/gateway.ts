import { messageOf, YusetuError } from '../../base/errors.js';
import { outboundFetch } from '../../base/outbound.js';
import { rememberSecret } from '../../base/redact.js';

const TIMEOUT_MS = 60_000;

/** The text of the lock that a running gateway serves. `address` may be its root or its /mcp endpoint. */
export async function fetchServedLock(address: URL): Promise<string> {
  const key = process.env.YUSETU_KEY?.trim();
  if (key) rememberSecret(key);
  const url = `${address.origin}${address.pathname.replace(/\/(mcp\/?)?$/, '')}/api/lock`;
  const response = await outboundFetch(url, {
    headers: key ? { authorization: `Bearer ${key}` } : {},
    redirect: 'manual',
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch((cause: Error) => {
    throw new YusetuError('GATEWAY_UNREACHABLE', `Cannot reach ${url}: ${messageOf(cause.cause ?? cause)}.`, { cause });
  });
  if (response.ok) return response.text();
  await response.body?.cancel();
  throw new YusetuError('GATEWAY_REFUSED', `${url} answered with status ${response.status}.`, {
    hint: [401, 403].includes(response.status)
      ? 'Set YUSETU_KEY to a key with `admin: true`.'
      : "Check that this is the gateway's address.",
  });
}
