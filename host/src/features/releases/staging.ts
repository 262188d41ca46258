import {
  existsSync,
  lstatSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
} from 'node:fs';
import { join, relative } from 'node:path';
import { CrewError } from '@crewd/protocol';
import { hashJson, sha256Of } from '../../system/hashes.js';
import { fetchPackage, NATIVE_MODULES } from '../../system/npm.js';
import { flushToDisk } from '../../system/private-files.js';
import { binOf, scriptOf } from './history.js';
import type { Release } from './history.js';
import { hasUsers } from './users.js';
import valid from 'semver/functions/valid.js';

const UNFINISHED = '.unfinished-';

export function scratchIn(stateRoot: string): string {
  return mkdtempSync(join(binOf(stateRoot), UNFINISHED));
}

/** Installs a package beside the releases, under a name that no crewd would run. */
export async function fetchRelease(stateRoot: string, spec: string): Promise<Release & { prefix: string }> {
  const prefix = scratchIn(stateRoot);
  const root = await fetchPackage(spec, prefix, { builds: NATIVE_MODULES });
  const { name, version } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8')) as Record<string, string>;
  const release = { version: version!, root, prefix };
  if (name === 'crewd' && valid(version) === version && existsSync(scriptOf(release))) return release;
  throw new CrewError(
    `${spec} is ${name} ${version}, and no built release of crewd`,
    'Give a tarball that `npm pack` made of Crew.',
  );
}

/** Hashes Crew's own files in a release. The files that npm adds differ from one install to the next. */
function fingerprintOf({ root }: Release): string {
  const names = readdirSync(root, { recursive: true, encoding: 'utf8' }).filter(
    (name) => !/node_modules\/(?!@crewd\/)/.test(name),
  );
  const files = names.toSorted().filter((name) => lstatSync(join(root, name)).isFile());
  return hashJson(files.map((name) => [name, sha256Of(readFileSync(join(root, name)))]));
}

export function isSameBuild(a: Release, b: Release): boolean {
  return existsSync(scriptOf(a)) && fingerprintOf(a) === fingerprintOf(b);
}

/** Removes a release. It is renamed first, so that half a release is never left under a release's name. */
function remove(stateRoot: string, name: string): void {
  const scratch = scratchIn(stateRoot);
  renameSync(join(binOf(stateRoot), name), join(scratch, name));
  rmSync(scratch, { recursive: true, force: true });
}

/**
 * Moves a fetched release to a directory named for its version. If another build that is still needed has that name, a
 * hash is added.
 */
export function installRelease(
  stateRoot: string,
  fetched: Release & { prefix: string },
  kept: Release[],
  name: string = fetched.version,
): Release {
  const { version, prefix } = fetched;
  const directory = join(binOf(stateRoot), name);
  const release = { version, root: join(directory, relative(prefix, fetched.root)) };
  if (existsSync(directory)) {
    const isNeeded = kept.some(({ root }) => root === release.root) || hasUsers(directory);
    if (isNeeded && isSameBuild(release, fetched)) return release;
    if (isNeeded && name === version)
      return installRelease(stateRoot, fetched, kept, `${version}+${fingerprintOf(fetched).slice(0, 8)}`);
    remove(stateRoot, name);
  }
  symlinkSync(relative(prefix, scriptOf(fetched)), join(prefix, 'crewd'));
  renameSync(prefix, directory);
  flushToDisk(binOf(stateRoot));
  return release;
}

/** Removes the scratch directories of updates. The caller must hold the update lock. */
export function removeUnfinished(stateRoot: string): void {
  for (const name of readdirSync(binOf(stateRoot)).filter((each) => each.startsWith(UNFINISHED))) {
    rmSync(join(binOf(stateRoot), name), { recursive: true, force: true });
  }
}

export function removeUnused(stateRoot: string, kept: Release[]): void {
  for (const name of readdirSync(binOf(stateRoot)).filter((each) => valid(each) !== null)) {
    const directory = join(binOf(stateRoot), name);
    if (!kept.some(({ root }) => root.startsWith(`${directory}/`)) && !hasUsers(directory)) remove(stateRoot, name);
  }
}
