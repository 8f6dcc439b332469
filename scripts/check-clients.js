// Installs real MCP clients outside this project's dependencies, and runs real.clients.ts with them in a network
// namespace that has only loopback, so that none of them can reach anything but the gateway under test.
import { spawnSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

const CLIENTS = {
  '@anthropic-ai/claude-code': '2.1.358',
  '@continuedev/cli': '1.5.47',
  '@google/gemini-cli': '0.72.0',
  '@modelcontextprotocol/inspector': '2.19.0',
  '@openai/codex': '0.177.4',
  cline: '3.0.76',
  'opencode-ai': '1.19.5',
};

if (process.platform !== 'linux' || Number.parseInt(process.versions.node, 10) < 22) {
  console.error('This check needs Linux, with unshare and ip, and Node 22 or later, as the clients do.');
  process.exit(1);
}

const folder = process.env.YUSETU_CLIENTS_DIR || join(homedir(), '.cache', 'yusetu-client-check');
mkdirSync(folder, { recursive: true });
writeFileSync(join(folder, 'package.json'), JSON.stringify({ private: true, dependencies: CLIENTS }));
run('npm', ['install', '--no-audit', '--no-fund', '--prefix', folder]);

const vitest = ['node_modules/.bin/vitest', 'run', '--mode', 'clients'];
// Some clients leave a daemon behind, which ends with the process namespace.
const namespaces = ['--map-root-user', '--net', '--pid', '--kill-child', '--mount-proc'];
const isolated = [...namespaces, 'sh', '-c', 'ip link set lo up && "$@"', 'sh'];
run('unshare', [...isolated, ...vitest, ...process.argv.slice(2)], { YUSETU_CLIENTS_DIR: folder });

function run(command, args, env = {}) {
  const { status, error } = spawnSync(command, args, { stdio: 'inherit', env: { ...process.env, ...env } });
  if (error) console.error(`Cannot run ${command}: ${error.message}`);
  if (status !== 0) process.exit(status ?? 1);
}
