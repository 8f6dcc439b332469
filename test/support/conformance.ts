import { join } from 'node:path';
import { otherNode } from './other-node.js';
import { REPO, type RunOptions, start, tempDir } from './project.js';

/** Runs the official conformance suite to its end, on the Node 22 that it needs. */
export function runConformance(args: string[], options: RunOptions = {}) {
  const suite = join(REPO, 'node_modules/@modelcontextprotocol/conformance/dist/index.js');
  return start(otherNode(22), [suite, ...args], { cwd: tempDir(), input: '', ...options }).done;
}
