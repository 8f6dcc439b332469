import { previewImage } from '../engine/images.js';
import type { Pin } from '../lock/schema.js';
import { pinImageOnce } from './base-image.js';
import type { Kept, Pinned, ServerContext } from './source.js';

export async function pin(context: ServerContext, name: string, kept: Kept): Promise<Pinned> {
  return { pin: { image: kept.source?.pin.image ?? (await pinImageOnce(context, name, kept)) }, files: {} };
}

export async function preview(_context: ServerContext, name: string): Promise<Pin | undefined> {
  const image = await previewImage(name);
  return image ? { image } : undefined;
}
