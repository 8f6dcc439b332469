import { randomUUID } from 'node:crypto';

/** Stands in for a number while `JSON` handles it. No input can guess it. */
const MARK = randomUUID();
const MARKED = new RegExp(`"${MARK}([^"]+)"`, 'g');

/** Finds each number that might not survive a double; it may also match inside a string. */
const LONG_NUMBER = /[\s:,[]-?(\d[\d.]{15,}(?:[eE][+-]?\d+)?|\d[\d.]*[eE][+-]?\d{3,})/g;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** A JSON number that a double cannot hold, such as the largest 64-bit integer in a schema. */
export class ExactNumber {
  readonly digits: string;

  constructor(digits: string) {
    this.digits = digits;
  }

  toString(): string {
    return this.digits;
  }

  toJSON(): string {
    return MARK + this.digits;
  }
}

/** `JSON.parse` that keeps every digit. Write the value back with {@link stringifyExact}. */
export function parseExact(text: string): unknown {
  const plain: unknown = JSON.parse(text);
  if (![...text.matchAll(LONG_NUMBER)].some(([, digits = '']) => isLossy(digits))) return plain;
  const marked = text.replace(STRING_OR_NUMBER, (token) =>
    token[0] !== '"' && isLossy(token) ? `"${MARK}${token}"` : token,
  );
  return JSON.parse(marked, (_key, value: unknown) =>
    typeof value === 'string' && value.startsWith(MARK) ? new ExactNumber(value.slice(MARK.length)) : value,
  );
}

export function stringifyExact(value: unknown, indent?: number): string {
  return JSON.stringify(value, null, indent).replace(MARKED, '$1');
}

function isLossy(digits: string): boolean {
  return (digits.length > 15 || /[eE][+-]?\d{3}/.test(digits)) && String(Number(digits)) !== digits;
}
