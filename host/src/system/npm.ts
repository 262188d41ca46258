import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { CrewError } from '@crewd/protocol';
import { runCommand } from './commands.js';

const TIMEOUT_MS = 600_000;
const NPM_FLAGS = [
  // Copies a directory instead of linking it, so that the original can change or be deleted.
  '--install-links',
  '--omit=dev',
  // A plugin may name crewd as a peer, and must not get a second one.
  '--legacy-peer-deps',
  '--global=false',
  '--save',
  '--no-audit',
  '--no-fund',
  '--loglevel=error',
];

interface FetchOptions {
  /** The packages whose install scripts must run. With none, no script does. */
  builds?: string[];
  signal?: AbortSignal;
}

/** Installs a package, a tarball or a directory under `prefix` with npm. Returns the package's own directory. */
export async function fetchPackage(
  spec: string,
  prefix: string,
  { builds = [], signal }: FetchOptions,
): Promise<string> {
  const isPath = /^[./]|\.(tgz|tar\.gz)$/.test(spec) && !spec.includes('://');
  if (isPath && !existsSync(spec))
    throw new CrewError(`there is no ${resolve(spec)}`, 'Give an npm package, a tarball or a directory.');
  const allowScripts = Object.fromEntries(builds.map((name) => [name, true]));
  writeFileSync(join(prefix, 'package.json'), `${JSON.stringify({ private: true, allowScripts })}\n`);
  const flags = [`--prefix=${prefix}`, `--ignore-scripts=${builds.length === 0}`, ...NPM_FLAGS];
  const command = ['npm', 'install', ...flags, '--', isPath ? `file:${resolve(spec)}` : spec];
  const { failure, output } = await runCommand(command, { cwd: process.cwd(), timeoutMs: TIMEOUT_MS, signal });
  if (failure !== null) {
    const hint =
      existsSync(spec) && !isPath
        ? `For the directory of that name, write ./${spec}.`
        : 'Check the name, and that npm can reach it.';
    throw new CrewError(`npm could not install ${spec}, because ${failure}\n${output.trim()}`.trim(), hint);
  }
  const { dependencies } = JSON.parse(readFileSync(join(prefix, 'package.json'), 'utf8')) as { dependencies: object };
  return join(prefix, 'node_modules', Object.keys(dependencies)[0]!);
}
