import { isRecord, own } from '../base/records.js';
import { ExactNumber } from '../protocol/exact.js';

export type Path = (string | number)[];

/** Whether two values say the same in JSON, whatever the order of their members. */
export function sameJson(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((item, i) => sameJson(item, b[i]));
  if (a instanceof ExactNumber) return b instanceof ExactNumber && a.digits === b.digits;
  if (!isRecord(a) || !isRecord(b)) return false;
  return (
    Object.keys(a).every((name) => sameJson(a[name], own(b, name))) &&
    Object.keys(b).every((name) => b[name] === undefined || Object.hasOwn(a, name))
  );
}

/** The names in either record, in order. */
export function namesIn(a: object, b: object): string[] {
  return [...new Set([...Object.keys(a), ...Object.keys(b)])].sort();
}

/** Visits every string in a value and, on request, the names of its members. A path is only good during its visit. */
export function visitStrings(root: unknown, visit: (text: string, path: Path) => void, { names = false } = {}): void {
  const path: Path = [];
  const walk = (value: unknown): void => {
    if (typeof value === 'string') visit(value, path);
    if (!isRecord(value) && !Array.isArray(value)) return;
    for (const [step, member] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
      path.push(step);
      if (names && typeof step === 'string') visit(step, path);
      walk(member);
      path.pop();
    }
  };
  walk(root);
}

/** `env.KEY`, `args[0]` or `properties["a.b"]`. Odd names are quoted, so that a server cannot make one path look like another. */
export function spellPath(path: Path): string {
  return path
    .map((step) => (typeof step === 'string' && /^[\w$-]+$/.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`))
    .join('')
    .replace(/^\./, '');
}
