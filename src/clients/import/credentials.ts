import { unescape as percentDecoded } from 'node:querystring';
import { credentialsIn, credentialsInArguments, UNMISTAKABLE_LENGTH } from '../../secrets/credentials.js';
import { escapeReferences, isReference, type Part, splitReferences } from '../../secrets/references.js';
import { cannotImport, type Declared, type Draft } from './draft.js';

/** A long run of letters and digits. Under a bland name or in a URL's path, nothing else shows that it is a key. */
const OPAQUE = /(?<![^\s/=:?&]|@sha256:)(?=[\w+-]{24})(?=[\w+-]*\d[A-Za-z]+\d)[\w+-]{24,}={0,2}(?![^\s/?&#])/g;

const URL_KEY = 'url key';

/** The server with a reference in place of each credential. The values go to the draft. */
export function withSecrets(server: Declared, draft: Draft): Declared {
  const { url, headers, env, args } = withoutUserInfo(server, draft);
  const named = (values: Record<string, string> = {}): Record<string, string> =>
    Object.fromEntries(
      Object.entries(values).map(([name, value]) => [
        name,
        move(value, credentialsIn(name, value), purposeOf(name), draft),
      ]),
    );
  const inArguments = credentialsInArguments(args ?? []);
  const [, origin = '', path = ''] = url?.match(/^((?:\w+:\/\/)?(?:\$\{[^{}]*\}|[^/?#])*)(.*)$/s) ?? [];
  return {
    ...server,
    url: url && origin + move(path, credentialsIn('', url), URL_KEY, draft),
    headers: named(headers),
    env: named(env),
    args: args?.map((argument, index) => {
      const credentials = inArguments[index] ?? [];
      return move(argument, credentials, purposeOf(argumentName(argument, args[index - 1], credentials)), draft);
    }),
  };
}

/** A secret's name is in clear, so it is never taken from the credential itself, such as base64 in front of its `=`. */
function argumentName(argument: string, previous: string | undefined, credentials: string[]): string {
  const label = argument.match(/^-*([\w-]{1,32})(?:=(?!=|$)|:(?!\/\/))/)?.[1];
  if (label && !label.match(OPAQUE) && !credentials.some((credential) => credential.includes(label))) return label;
  return previous?.match(/^--([\w-]{1,32})$/)?.[1] ?? (argument.includes('://') ? 'password' : 'key');
}

/** `https://user:password@host` means Basic authentication, and the manifest takes no reference in front of a host. */
function withoutUserInfo(server: Declared, draft: Draft): Declared {
  const [, scheme, userInfo, rest] = server.url?.match(/^(\w+:\/\/)([^/?#]*)@(.*)$/s) ?? [];
  if (userInfo === undefined) return server;
  if (userInfo.includes('${'))
    throw cannotImport('its URL has a variable in front of the host; move that into a header');
  const pair = percentDecoded(userInfo);
  const basic = Buffer.from(pair.includes(':') ? pair : `${pair}:`).toString('base64');
  const headers = { Authorization: `Basic ${draft.secret('basic auth', basic)}`, ...server.headers };
  return { ...server, url: `${scheme}${rest}`, headers };
}

function move(text: string, credentials: string[], purpose: string, draft: Draft): string {
  const parts = splitReferences(text);
  const literal = parts.filter((part) => typeof part === 'string').join('');
  const opaque = opaqueParts(literal, purpose).filter((run) => !credentials.some((known) => known.includes(run)));
  const found = [...credentials, ...opaque].sort((a, b) => b.length - a.length);
  if (found.length === 0) return text;
  const pattern = new RegExp(`(${found.map(patternOf).join('|')})`);
  const replace = (piece: string): string =>
    piece
      .split(pattern)
      .map((run, index) => (index % 2 === 1 ? draft.secret(purpose, run) : escapeReferences(run)))
      .join('');
  return joinLiterals(parts)
    .map((part) => {
      if (!isReference(part)) return replace(String(part));
      if (part.kind === 'secret') return `\${secret:${part.name}}`;
      if (part.fallback === undefined) return `\${${part.name}}`;
      // A reference cannot hold another, so of `${TOKEN:-abc}` one half has to go.
      if (!pattern.test(part.fallback)) return `\${${part.name}:-${part.fallback}}`;
      draft.note(`The default of ${part.name} was a credential: it is a secret now, and the variable is not read.`);
      return replace(part.fallback);
    })
    .join('');
}

function patternOf(credential: string): string {
  // A `$` that stayed in front of the reference would escape it.
  if (credential.length >= UNMISTAKABLE_LENGTH) return `(?<!\\$)\\$*${quote(credential)}`;
  // The password `postgres` is in `postgresql://` too, where a reference would give it away and break with the next one.
  return `(?<![^\\s:="])${quote(credential)}(?![^\\s@&;|#"])`;
}

function opaqueParts(text: string, purpose: string): string[] {
  if (purpose === URL_KEY) return text.match(OPAQUE) ?? [];
  if (/^(~|\.{0,2})\/|^[A-Za-z]:\\/.test(text)) return [];
  // Base64 has slashes, and half a key must not be left behind.
  return text.replaceAll('/', '+').match(OPAQUE)?.[0] === text.replaceAll('/', '+')
    ? [text]
    : (text.match(OPAQUE) ?? []);
}

/** An escaped `${` is a part of its own, and a credential may run across it. */
function joinLiterals(parts: Part[]): Part[] {
  const joined: Part[] = [];
  for (const part of parts) {
    if (typeof part === 'string' && typeof joined.at(-1) === 'string') joined.push(`${joined.pop()}${part}`);
    else joined.push(part);
  }
  return joined;
}

function purposeOf(name: string): string {
  return /^authorization$/i.test(name) ? 'token' : name.replace(/^x-/i, '');
}

function quote(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}
