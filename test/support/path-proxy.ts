import { request as forward } from 'node:http';
import type { ServerOptions } from 'node:https';
import { listen } from './identity-provider.js';

/** A reverse proxy that strips the path `/tools`, and gives each request to the next of `replicas`. */
export async function pathProxy(tls?: ServerOptions) {
  const replicas: string[] = [];
  const origin = await listen(
    (request, response) => {
      if (!request.url!.startsWith('/tools/')) return void response.writeHead(404).end();
      const { method, headers } = request;
      const onward = forward(
        replicas.reverse()[0] + request.url!.slice('/tools'.length),
        { method, headers },
        (answer) => answer.pipe(response.writeHead(answer.statusCode!, answer.headers)),
      );
      request.pipe(onward).on('error', () => response.destroy());
    },
    { tls },
  );
  return { base: `${origin}/tools`, replicas };
}
