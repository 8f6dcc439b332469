/** Shorter values would match ordinary words, and masking those would show what they are. */
const MIN_LENGTH = 6;

/** Ordinary words that products come with as a password. The same goes for them. */
const STOCK_PASSWORDS = /^(?:postgres(?:ql)?|mariadb|mongodb|elastic|password|secret|example|default)$/i;

/** The spellings of each secret that this process has read. */
const secrets = new Map<string, string[]>();
let longestFirst: string[] | undefined;

/** From now on, {@link redact} masks this value, also where it is escaped, encoded or split into lines. */
export function rememberSecret(value: string): void {
  if (value.length < MIN_LENGTH || STOCK_PASSWORDS.test(value) || secrets.has(value)) return;
  const spellings = [
    value,
    value.trim(),
    JSON.stringify(value).slice(1, -1),
    encodeURIComponent(value),
    Buffer.from(value).toString('base64').replace(/=+$/, ''),
    ...value.split(/\r?\n/).filter((line) => line.length >= 16),
  ];
  secrets.set(
    value,
    spellings.filter((spelling) => spelling.length >= MIN_LENGTH),
  );
  longestFirst = undefined;
}

/** For a token that has been replaced, so that the list does not grow for ever. */
export function forgetSecret(value: string): void {
  if (secrets.delete(value)) longestFirst = undefined;
}

export function redact(text: string): string {
  longestFirst ??= [...new Set([...secrets.values()].flat())].sort((a, b) => b.length - a.length);
  return longestFirst.reduce((masked, spelling) => masked.replaceAll(spelling, '[secret]'), text);
}

/** The secrets that {@link redact} would mask in a text. */
export function secretsIn(text: string): string[] {
  return [...secrets].flatMap(([value, spellings]) => (spellings.some((one) => text.includes(one)) ? value : []));
}
