// The least that a relay can do: parse, change the id, pass on. No keys, sessions, checks or audit.
// Usage: bare-relay.js PORT URL | bare-relay.js PORT COMMAND ARGS...
import { spawn } from 'node:child_process';
import { createServer } from 'node:http';
import { createInterface } from 'node:readline';

const [port, target, ...args] = process.argv.slice(2);
/** What the protocol requires of every request. */
const HEADERS = {
  'content-type': 'application/json',
  accept: 'application/json, text/event-stream',
  'mcp-protocol-version': '2025-11-25',
};
const waiting = new Map();
let lastId = 0;

function deliver(text) {
  const message = JSON.parse(text);
  const { id, response } = waiting.get(message.id);
  waiting.delete(message.id);
  const body = JSON.stringify({ ...message, id });
  response.writeHead(200, { 'content-type': 'application/json', 'content-length': Buffer.byteLength(body) }).end(body);
}

async function overHttp() {
  const { Pool } = await import('undici');
  const { origin, pathname: path } = new URL(target);
  const pool = new Pool(origin);
  return (body) => {
    const chunks = [];
    pool.dispatch(
      { path, method: 'POST', headers: HEADERS, body },
      {
        onRequestStart() {},
        onResponseData: (_controller, chunk) => chunks.push(chunk),
        onResponseEnd: () => deliver(Buffer.concat(chunks).toString()),
        onResponseError: (_controller, error) => console.error(error),
      },
    );
  };
}

function overStdio() {
  const child = spawn(target, args, { stdio: ['pipe', 'pipe', 'inherit'] });
  createInterface({ input: child.stdout }).on('line', deliver);
  return (line) => child.stdin.write(`${line}\n`);
}

const send = target.startsWith('http') ? await overHttp() : overStdio();

createServer({ keepAliveTimeout: 600_000 }, (request, response) => {
  const chunks = [];
  request.on('data', (chunk) => chunks.push(chunk));
  request.on('end', () => {
    const message = JSON.parse(Buffer.concat(chunks).toString());
    if (message.id === undefined) return response.writeHead(202).end();
    waiting.set(++lastId, { id: message.id, response });
    send(JSON.stringify({ ...message, id: lastId }));
  });
}).listen(Number(port), '127.0.0.1');
