/** Shorter values would match ordinary words, and masking those would show what they are. */
const MIN_LENGTH = 6;

/** Every spelling of every secret that this process has read, longest first. */
let spellings: string[] = [];

/** From now on, {@link redact} masks this value, also where it is escaped, encoded or split into lines. */
export function rememberSecret(value: string): void {
  const forms = [
    value,
    value.trim(),
    JSON.stringify(value).slice(1, -1),
    encodeURIComponent(value),
    Buffer.from(value).toString('base64').replace(/=+$/, ''),
    ...value.split(/\r?\n/).filter((line) => line.length >= 16),
  ];
  const all = new Set([...spellings, ...(value.length < MIN_LENGTH ? [] : forms)]);
  spellings = [...all].filter((form) => form.length >= MIN_LENGTH).sort((a, b) => b.length - a.length);
}

export function redact(text: string): string {
  return spellings.reduce((masked, spelling) => masked.replaceAll(spelling, '[secret]'), text);
}
