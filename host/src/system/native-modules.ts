import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { CrewError, messageOf } from '@crewd/protocol';
import { INSTALLATION } from './installation.js';
import { requireSpawnHelper } from './spawn-helper.js';
import { requireSoundSqlite } from './sqlite-build.js';

const require = createRequire(import.meta.url);

/** Each of them used once, since better-sqlite3 loads its binary only then. */
const TRIALS: Record<string, (module: never) => unknown> = {
  koffi: () => undefined,
  'node-pty': () => undefined,
  'better-sqlite3': (Sqlite: new (file: string) => { close(): void }) => new Sqlite(':memory:').close(),
};

/** Why the module does not load, if it does not. */
function faultOf(name: string): string | undefined {
  try {
    TRIALS[name]!(require(name) as never);
    return undefined;
  } catch (error) {
    // The rest lists every path that was tried.
    return messageOf(error)
      .split('\n')[0]!
      .replace(/\.? Tried:$|, checked: .*/, '');
  }
}

/** Where npm must run to find the module: a local install hoists it into the project, out of our own directory. */
function ownerOf(name: string): string | undefined {
  const directory = require.resolve.paths(name)?.find((modules) => existsSync(join(modules, name)));
  return directory && dirname(directory);
}

function remedyFor(names: string[]): string {
  const owners = names.map(ownerOf);
  if (owners.includes(undefined)) return 'Install Crew again.';
  const [list, places] = [names.join(' '), [...new Set(owners)].join(' and in ')];
  const rebuild = `Run \`npm rebuild ${list} --ignore-scripts=false\` in ${places}. That needs python3, make and g++.`;
  // Our own package.json allows these scripts, and another project's may not.
  if (places === INSTALLATION.root) return rebuild;
  return `${rebuild} With npm 12, first run \`npm approve-scripts ${list}\` there.`;
}

/** An install with scripts turned off succeeds, and leaves these unbuilt. All are named, so that one remedy is enough. */
export function requireNativeModules(): void {
  const broken = Object.keys(TRIALS)
    .map((name) => ({ name, fault: faultOf(name) }))
    .filter(({ fault }) => fault !== undefined);
  if (broken.length > 0) {
    throw new CrewError(
      broken.map(({ name, fault }) => `the native module ${name} does not load: ${fault}`).join('; '),
      remedyFor(broken.map(({ name }) => name)),
    );
  }
  if (process.platform === 'darwin') requireSpawnHelper();
  requireSoundSqlite(() => Object.keys(require.cache).find((file) => file.endsWith('better_sqlite3.node'))!);
}
