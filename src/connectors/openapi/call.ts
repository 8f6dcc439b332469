import { STATUS_CODES } from 'node:http';
import type { CallToolResult } from '@modelcontextprotocol/server';
import { redact } from '../../base/redact.js';
import { formatSize } from '../../base/units.js';
import { excerptResult } from '../content.js';
import { essenceOf, type HttpRequest, type HttpResponse, MAX_REDIRECTS, redirectOf, send } from '../http.js';

/** The headers that a caller needs in order to go on. */
const SHOWN_HEADERS = ['location', 'link', 'retry-after', 'allow', 'x-next-page', 'x-total-count'];

/** Sends a request. The result is the body, then the status unless it is a plain 200. */
export async function callService(
  request: HttpRequest,
  base: URL,
  maxOutput: number,
  signal: AbortSignal,
): Promise<CallToolResult> {
  const { status, headers, bytes, isCut } = await sendFollowing(request, base, maxOutput, signal);
  const { content } = excerptResult(
    { bytes, isCut, mimeType: essenceOf(headers['content-type']) },
    () => `Cut at ${formatSize(maxOutput)}. Ask for less, with a filter or a smaller page.`,
  );
  const shown = SHOWN_HEADERS.flatMap((name) => (headers[name] ? `${name}: ${headers[name]}` : []));
  const head = [`HTTP ${status} ${STATUS_CODES[status] ?? ''}`.trim(), ...shown].join('\n');
  const isPlain = status === 200 && shown.length === 0 && bytes.length > 0;
  const all = [...(bytes.length > 0 ? content : []), ...(isPlain ? [] : [{ type: 'text', text: head } as const])];
  return {
    // A service may repeat the request, in an error or in the link to its next page.
    content: all.map((part) => (part.type === 'text' ? { ...part, text: redact(part.text) } : part)),
    ...(status >= 400 && { isError: true }),
  };
}

/** Follows a redirect only where it repeats the request, and stays under the base URL. */
async function sendFollowing(
  first: HttpRequest,
  base: URL,
  maxBytes: number,
  signal: AbortSignal,
): Promise<HttpResponse> {
  let request = first;
  for (let hops = 0; ; hops++) {
    const response = await send(request, maxBytes, signal);
    const url = redirectOf(response, request.url);
    const repeats = ['GET', 'HEAD'].includes(request.method) || response.status >= 307;
    const isInside = url?.origin === base.origin && url.pathname.startsWith(base.pathname.replace(/\/?$/, '/'));
    if (!isInside || !repeats || hops === MAX_REDIRECTS) return response;
    request = { ...request, url };
  }
}
