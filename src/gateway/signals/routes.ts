import { requireAdmin, requireCaller } from '../http/authenticate.js';
import { sendJson } from '../http/respond.js';
import type { Route, Visit } from '../http/visit.js';
import type { CallCounts } from './call-counts.js';
import { statusOf } from './status.js';

export function signalRoutes(counts: CallCounts): Route[] {
  return [
    [/^\/api\/status$/, serveStatus],
    [/^\/metrics$/, (visit) => serveMetrics(visit, counts)],
  ];
}

async function serveStatus(visit: Visit): Promise<void> {
  const status = statusOf(visit.gateway, await requireCaller(visit));
  sendJson(visit.response, 200, JSON.stringify(status), { 'cache-control': 'no-store' });
}

async function serveMetrics(visit: Visit, counts: CallCounts): Promise<void> {
  await requireAdmin(visit);
  const { renderMetrics } = await import('./metrics.js');
  const headers = { 'content-type': 'text/plain; version=0.0.4; charset=utf-8', 'cache-control': 'no-store' };
  visit.response.writeHead(200, headers).end(renderMetrics(visit.gateway, counts));
}
