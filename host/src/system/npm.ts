import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { CrewError, runCommand } from '@crewd/protocol';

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

/** Crew's dependencies whose install scripts must run. */
export const NATIVE_MODULES = ['better-sqlite3', 'koffi', 'node-pty'];

interface FetchOptions {
  /** The packages whose install scripts must run. With none, no script does. */
  builds?: string[];
  signal?: AbortSignal;
}

/** The `package.json` of a directory to install into, and npm's flags. Only the packages in `builds` may run scripts. */
export function installTerms(builds: string[]): { manifest: string; flags: string[] } {
  const allowScripts = Object.fromEntries(builds.map((name) => [name, true]));
  return {
    manifest: `${JSON.stringify({ private: true, allowScripts })}\n`,
    flags: [`--ignore-scripts=${builds.length === 0}`, ...NPM_FLAGS],
  };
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
  const { manifest, flags } = installTerms(builds);
  writeFileSync(join(prefix, 'package.json'), manifest);
  const command = ['npm', 'install', `--prefix=${prefix}`, ...flags, '--', isPath ? `file:${resolve(spec)}` : spec];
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
