import {
  createScanner,
  findNodeAtLocation,
  type Node,
  type ParseError,
  parseTree,
  printParseErrorCode,
} from 'jsonc-parser';
import { cut, type Format, type Path, syntaxError } from './format.js';

/** JSON as editors read it: with comments and trailing commas. */
export const json: Format = { parse, print: (value) => `${JSON.stringify(value, null, 2)}\n`, add, remove };

const LENIENT = { allowTrailingComma: true, allowEmptyContent: true };

function parse(text: string, origin: string): unknown {
  const errors: ParseError[] = [];
  const root = parseTree(text, errors, LENIENT);
  const [first] = errors;
  if (!first) return root && plainValue(root, text);
  const problem = printParseErrorCode(first.error).replace(/\B[A-Z]/g, ' $&');
  throw syntaxError(origin, text, first.offset, `not valid JSON (${problem.toLowerCase()})`);
}

function plainValue(node: Node, text: string): unknown {
  if (node.type === 'number') return text.slice(node.offset, endOf(node));
  if (!node.children) return node.value;
  const members = node.children.map((child) => plainValue(child, text));
  return node.type === 'object' ? Object.fromEntries(members as [string, unknown][]) : members;
}

// The library's own edits reformat neighbouring lines and drop the comments between members.
function add(text: string, path: Path, value: unknown): string {
  const root = parseTree(text, [], LENIENT);
  if (!root) return add(`${text.trimEnd()}\n{}\n`.trimStart(), path, value);
  const [parentPath, key = ''] = [path.slice(0, -1), path.at(-1)];
  const parent = findNodeAtLocation(root, parentPath);
  if (!parent) return add(text, parentPath, { [key]: value });

  const step = text.match(/^[ \t]+(?=")/m)?.[0] ?? '  ';
  const indent = `\n${step.repeat(path.length)}`;
  const member = `${JSON.stringify(key)}: ${JSON.stringify(value, null, step)}`.replaceAll('\n', indent);
  const close = endOf(parent) - 1;
  const last = parent.children?.at(-1);
  const before = last && commaAt(text, endOf(last)) === undefined ? withComma(endOf(last)) : text.slice(0, close);
  return `${before.trimEnd()}${indent}${member}\n${step.repeat(parentPath.length)}${text.slice(close)}`;

  function withComma(offset: number): string {
    return `${text.slice(0, offset)},${text.slice(offset, close)}`;
  }
}

function remove(text: string, path: Path): string {
  const root = parseTree(text, [], LENIENT);
  const member = root && findNodeAtLocation(root, path)?.parent;
  if (!member) return text;
  const following = commaAt(text, endOf(member));
  const rest = cut(following === undefined ? text : cut(text, following, following + 1), member.offset, endOf(member));
  const siblings = member.parent?.children ?? [];
  const previous = siblings[siblings.indexOf(member) - 1];
  const leading = following === undefined && previous ? commaAt(rest, endOf(previous)) : undefined;
  // A name can be there twice, and the copy that is ignored holds a token as well.
  return remove(leading === undefined ? rest : cut(rest, leading, leading + 1), path);
}

/** Where the comma is, if one comes next. */
function commaAt(text: string, offset: number): number | undefined {
  const scanner = createScanner(text, true);
  scanner.setPosition(offset);
  scanner.scan();
  return text[scanner.getTokenOffset()] === ',' ? scanner.getTokenOffset() : undefined;
}

function endOf(node: Node): number {
  return node.offset + node.length;
}
