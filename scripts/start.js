// `npm start`: plans, applies and serves the example project, and prints what a client needs. PORT moves it.
import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { execute } from '@oclif/core';

const cli = fileURLToPath(new URL('../bin/run.js', import.meta.url));
const config = ['--config', fileURLToPath(new URL('../example/yusetu.yaml', import.meta.url))];
const address = `127.0.0.1:${process.env.PORT ?? 8080}`;

for (const args of [['plan'], ['apply', '--yes'], ['client-config', 'cursor', '--url', `http://${address}/mcp`]]) {
  console.error(`\n$ yusetu ${args.join(' ')}`);
  execFileSync(process.execPath, [cli, ...args, ...config], { stdio: 'inherit' });
}
console.error('\n$ yusetu serve');
await execute({ dir: cli, args: ['serve', '--listen', address, ...config] });
