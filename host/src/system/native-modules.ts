import { createRequire } from 'node:module';
import { CrewError, messageOf } from '@crewd/protocol';
import { INSTALLATION } from './installation.js';

const require = createRequire(import.meta.url);

/** Each of them used once, since better-sqlite3 loads its binary only then. */
const TRIALS: Record<string, (module: never) => unknown> = {
  koffi: () => undefined,
  'node-pty': () => undefined,
  'better-sqlite3': (Sqlite: new (file: string) => { close(): void }) => new Sqlite(':memory:').close(),
};

/** An install with scripts turned off succeeds, and leaves these unbuilt. */
export function requireNativeModules(): void {
  for (const [name, trial] of Object.entries(TRIALS)) {
    try {
      trial(require(name) as never);
    } catch (error) {
      throw new CrewError(
        `the native module ${name} does not load: ${messageOf(error).split('\n')[0]}`,
        `Run \`npm rebuild ${name} --ignore-scripts=false\` in ${INSTALLATION.root}. That needs python3, make and g++.`,
      );
    }
  }
}
