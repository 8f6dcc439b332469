import type { Static } from '@sinclair/typebox';
import { fields, mapOf, optional, sha256, text } from '../../base/schema.js';

/** What a server's source resolved to. A bare command and a URL have nothing to pin. */
export const pin = fields({
  commit: optional(text('The Git commit.')),
  version: optional(text("The package's version.")),
  image: optional(text('The image, by digest.')),
  baseImage: optional(text('The base image, by digest.')),
  files: optional(mapOf(sha256('Its hash, with LF line endings.'), { description: 'Its files in yusetu.pins/NAME/.' })),
});

export type Pin = Static<typeof pin>;

/** The text of a server's files in `yusetu.pins/NAME/`, by file name. */
export type PinFiles = Record<string, string>;
