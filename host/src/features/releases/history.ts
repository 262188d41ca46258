// Which release a state root is on. Every crewd reads this as it starts, whatever its age, so the format only grows.
import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { CrewError, messageOf } from '@crewd/protocol';
import type { Environment } from '@crewd/protocol';
import { INSTALLATION } from '../../system/installation.js';

export interface Release {
  version: string;
  /** The directory of its `crewd` package. */
  root: string;
}

export const THIS_RELEASE: Release = { version: INSTALLATION.version, root: INSTALLATION.root };

export function binOf(stateRoot: string): string {
  return join(existsSync(stateRoot) ? realpathSync(stateRoot) : stateRoot, 'bin');
}

export function historyFileOf(stateRoot: string): string {
  return join(stateRoot, 'bin', 'releases.json');
}

export function scriptOf({ root }: Release): string {
  return join(root, 'host/bin/crewd.js');
}

export function isStaged(stateRoot: string, { root }: Release): boolean {
  return root.startsWith(`${binOf(stateRoot)}/`);
}

export interface History {
  /** The releases, oldest first. The last is in use. Empty until the first update. */
  releases: Release[];
  /** Installations outside the state root that an update or a rollback has moved away from. */
  replaced: Release[];
  /** The command that has switched, and has yet to restart the daemons. */
  unfinished?: 'update' | 'rollback';
}

export function readHistory(stateRoot: string): History {
  const file = historyFileOf(stateRoot);
  try {
    const history = existsSync(file)
      ? (JSON.parse(readFileSync(file, 'utf8')) as History)
      : { releases: [], replaced: [] };
    const all = [...history.releases, ...history.replaced];
    if (all.every(({ version, root }) => typeof version === 'string' && typeof root === 'string')) return history;
    throw new Error('it is not a list of releases');
  } catch (error) {
    throw new CrewError(
      `cannot read ${file}: ${messageOf(error)}`,
      'Delete it to go back to the crewd that you installed.',
    );
  }
}

/**
 * The release that should act on a state root: the one that `crewd update` chose, unless this one was installed since.
 */
export async function releaseInUse(stateRoot: string, env: Environment): Promise<Release> {
  if (env.OMP_CREW_BINARY) return THIS_RELEASE;
  const { releases, replaced } = readHistory(stateRoot);
  const chosen = releases.at(-1);
  if (!chosen || !existsSync(scriptOf(chosen))) return THIS_RELEASE;
  if (isStaged(stateRoot, THIS_RELEASE)) return chosen;
  if (!isStaged(stateRoot, chosen)) return THIS_RELEASE;
  const wasReplaced = replaced.some(
    ({ root, version }) => root === THIS_RELEASE.root && version === THIS_RELEASE.version,
  );
  if (wasReplaced) return chosen;
  const { default: isNewer } = await import('semver/functions/gt.js');
  return isNewer(THIS_RELEASE.version, chosen.version) ? THIS_RELEASE : chosen;
}
