import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { CommandLine, Declared } from '../draft.js';
import { type KnownOptions, LeftAsItIs, leadingOptions, valuesOf } from './options.js';

const NPM_PACKAGE = /^((?:@[\w.-]+\/)?\w[\w.-]*)(?:@([\w.^~<>=|* +-]+))?$/;
const PYPI_PACKAGE = /^(\w[\w.-]*(?:\[[\w, .-]+\])?)(?:@([\w.!+-]+)|( ?[=~<>!][\w.=~<>!,* +-]+))?$/;

const NPM_OPTIONS: KnownOptions = {
  switches: [
    '-y',
    '--yes',
    '-q',
    '--quiet',
    '-s',
    '--silent',
    '--prefer-offline',
    '--prefer-online',
    '--ignore-existing',
  ],
  valued: ['-p', '--package', '--loglevel'],
};

const PYPI_OPTIONS: KnownOptions = {
  switches: ['-q', '--quiet', '--refresh', '--no-cache', '-n', '--isolated', '--no-progress', '--upgrade', '-U'],
  valued: ['--from', '--spec'],
};

/** `npx` and its like. */
export function npmServer({ args, env }: CommandLine, folder: string): Declared {
  const { source, ...program } = packageLine(args, NPM_OPTIONS, ['-p', '--package']);
  const [, name, range = 'latest'] = source.match(NPM_PACKAGE) ?? [];
  if (!name || (/\.(tgz|[cm]?[jt]s)$/.test(name) && existsSync(join(folder, name)))) throw notFromRegistry();
  if ([name, join('.bin', name)].some((path) => existsSync(join(folder, 'node_modules', path)))) {
    throw new LeftAsItIs(`it runs the copy of ${name} that is installed in ${folder}`);
  }
  refuseOwnRegistry(env, /^npm_config_(.*registry|userconfig)$/i);
  return { npm: range === 'latest' ? name : source, ...program, env, isolation: 'host' };
}

/** `uvx` and its like. */
export function pypiServer({ args, env }: CommandLine): Declared {
  const { source, ...program } = packageLine(args, PYPI_OPTIONS, ['--from', '--spec']);
  const [, name, version = 'latest', specifiers = ''] = source.match(PYPI_PACKAGE) ?? [];
  if (!name || /\.(py|whl|tar\.gz)$/.test(name)) throw notFromRegistry();
  refuseOwnRegistry(env, /^(UV|PIP)_(.*INDEX.*|FIND_LINKS)$/);
  return { pypi: version === 'latest' ? name + specifiers : `${name}==${version}`, ...program, env, isolation: 'host' };
}

/** Either an option names the package and the first operand its executable, or that operand is the package. */
function packageLine(
  line: string[],
  known: KnownOptions,
  packageOptions: string[],
): { source: string; command?: string; args: string[] } {
  const parsed = leadingOptions(line, known);
  const [operand, ...args] = parsed.rest;
  const [source, second] = valuesOf(parsed, ...packageOptions);
  if (operand === undefined) throw new LeftAsItIs('it names nothing to run');
  if (second !== undefined) throw new LeftAsItIs('it installs more than one package');
  return source === undefined ? { source: operand, args } : { source, command: operand, args };
}

/** The same name in the default registry could be a stranger's package. */
function refuseOwnRegistry(env: Record<string, string>, setting: RegExp): void {
  const name = Object.keys(env).find((variable) => setting.test(variable));
  if (name) throw new LeftAsItIs(`${name} gives it a registry of its own`);
}

function notFromRegistry(): LeftAsItIs {
  return new LeftAsItIs('its package is not from a registry (for a repository, use `git:`)');
}
