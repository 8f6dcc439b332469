import { hkdfSync, randomBytes } from 'node:crypto';
import { existsSync, linkSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { codeOf, YusetuError } from '../base/errors.js';
import { ensureDataDir, type Project } from '../base/project.js';
import { rememberSecret } from '../base/redact.js';

const MIN_LENGTH = 32;

const derived = new Map<string, Buffer>();

/**
 * 32 bytes that protect what the gateway stores or hands out, from `YUSETU_STATE_KEY` or a file made on first use.
 * Each purpose gets a key of its own.
 */
export function stateKey(project: Project, purpose = 'handles'): Buffer {
  const id = `${purpose} ${project.dataDir}`;
  const key = derived.get(id) ?? Buffer.from(hkdfSync('sha256', readSecret(project), 'yusetu', purpose, 32));
  derived.set(id, key);
  return key;
}

function readSecret(project: Project): string {
  const given = process.env.YUSETU_STATE_KEY;
  const origin = given ? 'YUSETU_STATE_KEY' : ensureKeyFile(project);
  const secret = (given || readFileSync(origin, 'utf8')).trim();
  if (secret.length < MIN_LENGTH) {
    throw new YusetuError('BAD_STATE_KEY', `${origin} holds fewer than ${MIN_LENGTH} characters.`, {
      hint: 'Make a key with `openssl rand -base64 32`. Logins stored under another key have to be made again.',
    });
  }
  rememberSecret(secret);
  return secret;
}

function ensureKeyFile(project: Project): string {
  const path = join(ensureDataDir(project), 'state.key');
  if (existsSync(path)) return path;
  // A link appears whole or not at all, and never replaces the file of a process that was quicker.
  const draft = `${path}.${randomBytes(8).toString('hex')}`;
  writeFileSync(draft, `${randomBytes(32).toString('base64url')}\n`, { mode: 0o600, flush: true });
  try {
    linkSync(draft, path);
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error;
  } finally {
    rmSync(draft);
  }
  return path;
}
