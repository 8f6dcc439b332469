import type { Readable } from 'node:stream';

const NEWLINE = 0x0a;
const EDGE_BYTES = 512;

export interface LineHandlers {
  line(text: string): void;
  /** A line passed the limit. Only its two ends were kept. */
  overflow(head: string, tail: string): void;
}

/** Calls back with each line of a stream that is not blank, holding at most `maxBytes` of one. */
export function readLines(stream: Readable, maxBytes: number, handlers: LineHandlers): void {
  let parts: Buffer[] = [];
  let size = 0;
  let head: string | undefined;

  const keep = (part: Buffer): void => {
    parts.push(part);
    size += part.length;
    if (size <= maxBytes) return;
    head ??= Buffer.concat(parts, Math.min(size, EDGE_BYTES)).toString();
    parts = [Buffer.concat(parts.slice(-EDGE_BYTES)).subarray(-EDGE_BYTES)];
  };
  const deliver = (text: string): void => {
    if (text.trimStart()) handlers.line(text);
  };
  const flush = (): void => {
    const [text, start] = [Buffer.concat(parts).toString(), head];
    [parts, size, head] = [[], 0, undefined];
    if (start === undefined) deliver(text);
    else handlers.overflow(start, text);
  };

  stream.on('data', (chunk: Buffer) => {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      if (size === 0 && end - start <= maxBytes) deliver(chunk.toString('utf8', start, end));
      else {
        keep(chunk.subarray(start, end));
        flush();
      }
      start = end + 1;
    }
    if (start < chunk.length) keep(chunk.subarray(start));
  });
  stream.on('end', flush);
}

/** The id of a message of which only the ends are known. It stands first or last, beside `jsonrpc`. */
export function idAtEdges(head: string, tail: string): string | undefined {
  const id = String.raw`"id"\s*:\s*(-?\d+|"[^"\\]*")\s*`;
  const plain = String.raw`"(?:jsonrpc|method)"\s*:\s*"[^"\\]*"\s*`;
  const [start, end] = [head.slice(0, EDGE_BYTES), tail.slice(-EDGE_BYTES)];
  return (start.match(String.raw`^\s*\{\s*(?:${plain},\s*)*${id},`) ??
    end.match(String.raw`,\s*${id}(?:,\s*${plain})*\}\s*$`))?.[1];
}

/** Likewise, the id that the gateway gave the request which a message answers. NaN if it is no answer. */
export function answeredId(head: string, tail: string): number {
  const isAnswer = /^\s*\{[^{]*"(result|error)"\s*:/.test(head.slice(0, EDGE_BYTES));
  return Number(isAnswer ? idAtEdges(head, tail) : Number.NaN);
}
