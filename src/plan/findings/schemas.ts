import { isRecord, own } from '../../base/records.js';
import type { JsonObject, Tool } from '../../protocol/definitions.js';
import { formatPath, type Path } from '../json.js';
import type { Finding } from '../schema.js';

const COMBINATORS = ['anyOf', 'oneOf', 'allOf'];
const MAPS_OF_SCHEMAS = ['properties', 'patternProperties', '$defs', 'definitions'];
const SCHEMAS_OR_LISTS = ['items', 'prefixItems', 'additionalProperties', 'not', 'if', 'then', 'else', ...COMBINATORS];

/** What in a tool's input schema makes a known client drop the tool, or fail the whole list. */
export function schemaFindings(subject: string, { inputSchema }: Tool): Finding[] {
  const details = problemsOf(inputSchema).slice(0, 3);
  if (details.length === 0) return [];
  return [
    {
      level: 'warning',
      code: 'rejected-schema',
      subject,
      message: 'has a schema that some clients reject.',
      details,
      hint: "If yours is one of them, add the tool to its server's `tools.block`.",
    },
  ];
}

function problemsOf(root: unknown): string[] {
  if (!isRecord(root) || root.type !== 'object') {
    return ['inputSchema is not of type object, so clients built on the official SDK refuse the whole list.'];
  }
  const problems = COMBINATORS.filter((keyword) => keyword in root).map(
    (keyword) => `inputSchema has ${keyword} at its root, which VS Code and others drop.`,
  );
  visitSchemas(root, ['inputSchema'], (schema, path) => {
    if (schema.type === 'array' && !schema.items) {
      problems.push(`${formatPath(path)} is an array with no items, for which VS Code fails the whole request.`);
    }
    if (typeof schema.$ref === 'string' && !resolves(root, schema.$ref)) {
      problems.push(`${formatPath(path)} refers to ${schema.$ref}, which is not in the schema.`);
    }
  });
  return problems;
}

function visitSchemas(schema: unknown, path: Path, visit: (schema: JsonObject, path: Path) => void): void {
  if (!isRecord(schema)) return;
  visit(schema, path);
  for (const [keyword, value] of Object.entries(schema)) {
    const isMap = MAPS_OF_SCHEMAS.includes(keyword) && isRecord(value);
    if (!isMap && !SCHEMAS_OR_LISTS.includes(keyword)) continue;
    const members = isMap ? Object.entries(value) : Array.isArray(value) && value.entries();
    if (!members) visitSchemas(value, [...path, keyword], visit);
    else for (const [step, member] of members) visitSchemas(member, [...path, keyword, step], visit);
  }
}

/** Only a plain JSON pointer is followed; an anchor or an escaped pointer is given the benefit of the doubt. */
function resolves(root: JsonObject, reference: string): boolean {
  if (!reference.startsWith('#')) return false;
  if (!/^#\/[^%~]*$/.test(reference)) return true;
  const member = (value: unknown, step: string): unknown =>
    typeof value === 'object' && value !== null ? own(value as JsonObject, step) : undefined;
  return reference.split('/').slice(1).reduce(member, root) !== undefined;
}
