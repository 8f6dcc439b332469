import type { ServerContext } from '../source.js';
import { withHostWorkshop } from './host.js';
import type { Workshop } from './workshop.js';

/** Lends a workshop that is thrown away, for resolving dependencies: on the base image, or on the host if none. */
export async function withTrialWorkshop<T>(
  context: ServerContext,
  baseImage: string | undefined,
  use: (workshop: Workshop) => Promise<T>,
): Promise<T> {
  if (baseImage === undefined) return withHostWorkshop({ signal: context.signal }, use);
  const { withContainerWorkshop } = await import('./container.js');
  return withContainerWorkshop(context, { baseImage }, use);
}
