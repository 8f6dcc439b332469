import type { ExposedTool } from '../catalog/catalog.js';
import { stringifyExact } from '../protocol/exact.js';

/** Measured with a model's tokenizer on the tools/list of 527 tools from public servers. */
const BYTES_PER_TOKEN = 4.25;

const sizes = new WeakMap<ExposedTool, number>();

/** Roughly what listing these tools costs a model. */
export function estimateTokens(tools: Iterable<ExposedTool>): number {
  let bytes = 0;
  for (const tool of tools) {
    const size = sizes.get(tool) ?? Buffer.byteLength(stringifyExact({ ...tool.definition, name: tool.name }));
    sizes.set(tool, size);
    bytes += size;
  }
  return Math.round(bytes / BYTES_PER_TOKEN);
}
