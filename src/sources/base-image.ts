import { DEFAULT_IMAGES } from '../engine/image-names.js';
import type { Pin, ServerSpec } from '../lock/schema.js';
import { isolationOf } from '../lock/source.js';
import type { Kept, Previous, ServerContext } from './source.js';

/** The base image by digest, or `undefined` for a server on the host. */
export async function pinBaseImage(
  context: ServerContext,
  runtime: Pin['runtime'],
  kept: Kept,
): Promise<string | undefined> {
  if (isolationOf(context.spec) === 'host') return undefined;
  return pinImageOnce(context, baseImageName(context.spec, runtime), kept);
}

/** Pins an image that a build starts from, unless it already has a pin. */
export async function pinImageOnce(context: ServerContext, name: string, { images }: Kept): Promise<string> {
  return images.get(name) ?? (await import('../engine/images.js')).pinImage(name, context);
}

export function pinnedBaseImages(previous: Previous | undefined): Map<string, string> {
  const images = new Map(Object.entries(previous?.pin.dockerfileImages ?? {}));
  if (previous?.pin.baseImage) images.set(baseImageName(previous.spec, previous.pin.runtime), previous.pin.baseImage);
  return images;
}

function baseImageName(spec: ServerSpec, runtime: Pin['runtime'] = 'node'): string {
  return spec.baseImage ?? DEFAULT_IMAGES[runtime];
}
