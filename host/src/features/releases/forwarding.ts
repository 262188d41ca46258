import { pathToFileURL } from 'node:url';
import { resolveStateRoot } from '@crewd/protocol';
import { isStaged, releaseInUse, scriptOf, THIS_RELEASE } from './history.js';

const HAS_FORWARDED = Symbol.for('crewd.hasForwarded');

/** Finds the state root without parsing the other flags, which only the other release may know. */
function stateRootIn(words: string[]): string | undefined {
  const flags = words.includes('--') ? words.slice(0, words.indexOf('--')) : words;
  const at = flags.findIndex((word) => word.split('=')[0] === '--state-dir');
  if (at !== -1) return flags[at]!.slice('--state-dir='.length) || flags[at + 1];
  try {
    return resolveStateRoot(process.env);
  } catch {
    // A command that needs a state root reports this error itself.
    return undefined;
  }
}

/**
 * Runs this command line, in this process, with the release that `crewd update` chose. False if this release is the
 * chosen one.
 */
export async function forward(words: string[], isSuccessor: boolean): Promise<boolean> {
  const stateRoot = stateRootIn(words);
  if (stateRoot === undefined) return false;
  // A rollback must work when the release in use does not, and a successor is the very release that was asked for.
  const staysHere = words[0] === 'rollback' || isSuccessor || HAS_FORWARDED in globalThis;
  const release = staysHere ? THIS_RELEASE : await releaseInUse(stateRoot, process.env);
  if (release.root === THIS_RELEASE.root) {
    if (isStaged(stateRoot, release)) (await import('./users.js')).registerUser(release.root);
    return false;
  }
  Object.assign(globalThis, { [HAS_FORWARDED]: true });
  await import(pathToFileURL(scriptOf(release)).href);
  return true;
}
