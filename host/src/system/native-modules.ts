import type Sqlite from 'better-sqlite3';
import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import { CrewError, messageOf, systemCodeOf } from '@crewd/protocol';
import { isExecutable, shellQuote } from './commands.js';
import { INSTALLATION } from './installation.js';

/** For each major version of Node that aborts with better-sqlite3, the first minor version with the fix. */
const FIXED_IN: Record<string, number> = { 24: 22, 26: 4 };
/** The call that triggers the abort. Only a binary compiled with the headers of Node 24.19, 26.4 or later makes it. */
const FAULTY_CALL = 'RemoveEnvironmentCleanupHook';

/** Refuses a build of better-sqlite3 that makes this Node abort when it collects a statement as garbage. */
export function requireCompatibleSqlite(locateBinary: () => string, nodeVersion: string = process.versions.node): void {
  const [major = '', minor] = nodeVersion.split('.');
  const fixedIn = FIXED_IN[major];
  if (fixedIn === undefined || Number(minor) >= fixedIn || !readFileSync(locateBinary()).includes(FAULTY_CALL)) return;
  throw new CrewError(
    `Node ${nodeVersion} has a fault that makes it abort with this build of better-sqlite3`,
    `Update Node to ${major}.${fixedIn} or a later ${major}. Nothing needs to be rebuilt.`,
  );
}

/** Finds node-pty's spawn helper, which is beside the binary that node-pty loads: prebuilt, or compiled here. */
function locateSpawnHelper(): string {
  const loader = require.resolve('node-pty/lib/utils.js');
  const { loadNativeModule } = require(loader) as { loadNativeModule: (name: string) => { dir: string } };
  return resolve(dirname(loader), loadNativeModule('pty').dir, 'spawn-helper');
}

/**
 * Makes the spawn helper executable. On macOS node-pty starts every program through it, but publishes it without the
 * execute bit.
 */
export function requireSpawnHelper(helper: string = locateSpawnHelper()): void {
  if (!existsSync(helper) || isExecutable(helper)) return;
  try {
    chmodSync(helper, 0o755);
  } catch (error) {
    throw new CrewError(
      `no worker can start, because ${helper} is not executable and you may not change that (${systemCodeOf(error)})`,
      `Run \`sudo chmod 755 ${shellQuote(helper)}\`.`,
    );
  }
}

const require = createRequire(import.meta.url);

/** A check to run on each native module after loading it. better-sqlite3 loads its binary only on first use. */
const LOAD_CHECKS: Record<string, (module: never) => unknown> = {
  koffi: () => undefined,
  'node-pty': () => undefined,
  'better-sqlite3': () => openSqlite(':memory:').close(),
};

/** Returns why a module does not load, or undefined if it loads. */
function loadErrorOf(name: string): string | undefined {
  try {
    LOAD_CHECKS[name]!(require(name) as never);
    return undefined;
  } catch (error) {
    // Keeps only the start of the message, because the rest lists every path that was tried.
    return messageOf(error)
      .split('\n')[0]!
      .replace(/\.? Tried:$|, checked: .*/, '');
  }
}

/**
 * Returns the directory in which npm must run to find the module. A local install hoists it out of Crew's directory.
 */
function installDirectoryOf(name: string): string | undefined {
  const directory = require.resolve.paths(name)?.find((modules) => existsSync(join(modules, name)));
  return directory && dirname(directory);
}

function remedyFor(names: string[]): string {
  const directories = names.map(installDirectoryOf);
  if (directories.includes(undefined)) return 'Install Crew again.';
  const [list, places] = [names.join(' '), [...new Set(directories)].join(' and in ')];
  const rebuild = `Run \`npm rebuild ${list} --ignore-scripts=false\` in ${places}. That needs python3, make and g++.`;
  // Our own package.json allows these scripts, and another project's may not.
  if (places === INSTALLATION.root) return rebuild;
  return `${rebuild} With npm 12, first run \`npm approve-scripts ${list}\` there.`;
}

/**
 * Throws unless every native module loads. An install with scripts turned off succeeds but leaves them unbuilt. The
 * error names all the broken modules, so that one remedy is enough.
 */
export function requireNativeModules(): void {
  const broken = Object.keys(LOAD_CHECKS)
    .map((name) => ({ name, loadError: loadErrorOf(name) }))
    .filter(({ loadError }) => loadError !== undefined);
  if (broken.length > 0) {
    throw new CrewError(
      broken.map(({ name, loadError }) => `the native module ${name} does not load: ${loadError}`).join('; '),
      remedyFor(broken.map(({ name }) => name)),
    );
  }
  if (process.platform === 'darwin') requireSpawnHelper();
  requireCompatibleSqlite(() => Object.keys(require.cache).find((file) => file.endsWith('better_sqlite3.node'))!);
}

/** Opens an SQLite file. The module is loaded on first use, so that `crewd doctor` can report a broken one. */
export function openSqlite(file: string, options?: Sqlite.Options): Sqlite.Database {
  return new (require('better-sqlite3') as typeof Sqlite)(file, options);
}
