// From text to the terms that the index compares.
import { stemmer as stemEnglish } from '@orama/stemmers/english';
import { stemmer as stemRussian } from '@orama/stemmers/russian';
import { stopwords as english } from '@orama/stopwords/english';
import { stopwords as russian } from '@orama/stopwords/russian';

/** In a tool's name, these tell it from its neighbour: `scroll_up`, `turn_off`, `list_all`. */
const TELLING = new Set(['up', 'down', 'on', 'off', 'out', 'all', 'before', 'after', 'me', 'my']);
const STOP_WORDS = new Set([...english, ...russian, 'a', 's', 't'].filter((word) => !TELLING.has(word)));

const UNSPACED = '\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}\\p{sc=Hangul}\\p{sc=Thai}ー';
const IS_UNSPACED = new RegExp(`^[${UNSPACED}]`, 'u');
const RUNS = new RegExp(`[${UNSPACED}]+|(?:(?![${UNSPACED}])[\\p{L}\\p{M}\\p{N}])+`, 'gu');
const ASCII_RUNS = /[A-Za-z0-9]+/g;
/** Inside `getHTTPStatus`, but not before the last letters of `URLs`. */
const HUMPS = /(?<=[\p{Ll}\p{N}])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/u;

const MAX_WORD_LENGTH = 40;
const MAX_CACHED_STEMS = 20_000;
const stems = new Map<string, string>();

/** The words of a text, in lower case and without accents. Scripts without spaces give overlapping pairs. */
export function wordsOf(text: string): string[] {
  const runs = /[^\0-\x7f]/.test(text) ? withoutAccents(text).match(RUNS) : text.match(ASCII_RUNS);
  const words: string[] = [];
  for (const run of runs ?? []) {
    const lower = run.toLowerCase();
    if (isUnspaced(run)) words.push(...pairsOf(run));
    else if (lower === run) words.push(run);
    else words.push(...run.split(HUMPS).map((part) => part.toLowerCase()));
  }
  return words.filter((word) => word.length <= MAX_WORD_LENGTH);
}

export function termsOf(text: string): string[] {
  return wordsOf(text)
    .filter((word) => !isStopWord(word))
    .map(stemOf);
}

export function isStopWord(word: string): boolean {
  return STOP_WORDS.has(word);
}

export function isUnspaced(word: string): boolean {
  return word.charCodeAt(0) > 0x7f && IS_UNSPACED.test(word);
}

export function stemOf(word: string): string {
  let stem = stems.get(word);
  if (stem !== undefined) return stem;
  stem = (/^[а-я]/.test(word) ? stemRussian(word) : stemEnglish(word)) || word;
  if (stems.size >= MAX_CACHED_STEMS) stems.clear();
  stems.set(word, stem);
  return stem;
}

function withoutAccents(text: string): string {
  return text
    .normalize('NFKD')
    .replace(/(?<=[a-zеЕ])[\u0300-\u036f]+/gi, '')
    .normalize('NFC');
}

function pairsOf(run: string): string[] {
  const characters = [...run];
  return characters.length === 1 ? characters : characters.slice(1).map((second, at) => characters[at] + second);
}
