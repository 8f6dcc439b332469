import { isRecord, own } from '../../base/records.js';
import type { Declared, Draft } from './draft.js';
import { EntryFields } from './fields.js';
import type { Found } from './find.js';

/** What an entry of any kind may say: whether it is on, which tools it has, and how long a call may take. */
export function commonSettings(fields: EntryFields, found: Found): Declared {
  const off = [fields.text('disabled') === 'true', fields.text('enabled') === 'false', isSwitchedOff(found)];
  const allow = fields.texts('enabled_tools', 'includeTools', 'available_tools', 'tools');
  const block = fields.texts('disabled_tools', 'excludeTools', 'disabledTools');
  // Read as no list at all, an empty one would switch every tool on. Goose alone means that by it.
  const { enabled_tools, includeTools, tools } = isRecord(found.entry) ? found.entry : {};
  const hasNoTools = [enabled_tools, includeTools, tools].some((list) => Array.isArray(list) && list.length === 0);
  const { timeoutUnit } = found.client;
  const seconds = fields.text('tool_timeout_sec');
  const amount = timeoutUnit && fields.text('timeout');
  return {
    tools: { allow: allow.includes('*') ? [] : allow, block: hasNoTools ? ['*'] : block },
    enabled: off.includes(true) ? false : undefined,
    timeout: seconds ? `${seconds}s` : amount ? `${amount}${timeoutUnit}` : undefined,
  };
}

export function oauthSettings(entry: EntryFields, draft: Draft): Declared['oauth'] {
  const given = entry.take('oauth', 'auth');
  if (!isRecord(given)) return given === true || given === 'oauth' || undefined;
  const fields = new EntryFields(given);
  if (fields.take('enabled') === false) return undefined;
  const secret = fields.text('clientSecret', 'CLIENT_SECRET');
  const port = fields.text('callbackPort');
  const options = {
    clientId: fields.text('clientId', 'CLIENT_ID'),
    clientSecret: secret === undefined || secret.includes('${') ? secret : draft.secret('client secret', secret),
    scopes: fields.words('scopes', 'scope').flatMap((scopes) => scopes.split(' ')),
    callbackPort: port === undefined ? undefined : Number(port),
  };
  if (fields.unread().length > 0)
    draft.note(`Not carried over from its OAuth settings: ${fields.unread().join(', ')}.`);
  return options.clientId || options.scopes.length > 0 ? options : true;
}

/** Gemini and Claude Code list the servers that are off apart from their entries. */
function isSwitchedOff({ name, file: { settings }, workspace }: Found): boolean {
  const project = isRecord(settings.projects) ? own(settings.projects, workspace) : undefined;
  const lists = [isRecord(settings.mcp) && settings.mcp.excluded, isRecord(project) && project.disabledMcpServers];
  return lists.some((list) => Array.isArray(list) && list.includes(name));
}
