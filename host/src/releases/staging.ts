import { existsSync, mkdtempSync, readdirSync, readFileSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import { CrewError, readIdentity } from '@crewd/protocol';
import valid from 'semver/functions/valid.js';
import { listRepositories } from '../projects/repositories.js';
import { fetchPackage } from '../system/npm.js';
import { flushToDisk } from '../system/private-files.js';
import { describeProcess, findByArgument } from '../system/processes.js';
import { binOf, scriptOf, THIS_RELEASE } from './history.js';
import type { Release } from './history.js';

const UNFINISHED = '.unfinished-';
const NATIVE_MODULES = ['better-sqlite3', 'koffi', 'node-pty'];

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

/** A keeper names its release on its command line, and its worker's hooks, tools and adapter all lie there. */
function isInUse(stateRoot: string, version: string): boolean {
  const directory = `${join(binOf(stateRoot), version)}/`;
  const daemons = listRepositories(stateRoot).known.flatMap((paths) => readIdentity(paths) ?? []);
  return (
    THIS_RELEASE.root.startsWith(directory) ||
    findByArgument(directory).length > 0 ||
    daemons.some(({ pid, runtime_version }) => runtime_version === version && describeProcess(pid))
  );
}

/** Renamed first, so that half a release is never left under a release's name. */
function remove(stateRoot: string, version: string): void {
  const doomed = scratchIn(stateRoot);
  renameSync(join(binOf(stateRoot), version), join(doomed, version));
  rmSync(doomed, { recursive: true, force: true });
}

/** Gives a fetched release its own name. A copy of that version which is still needed is kept in its place. */
export function place(stateRoot: string, fetched: Release & { prefix: string }, kept: Release[]): Release {
  const { version, prefix } = fetched;
  const directory = join(binOf(stateRoot), version);
  const release = { version, root: join(directory, relative(prefix, fetched.root)) };
  if (existsSync(directory)) {
    const isNeeded = kept.some(({ root }) => root === release.root) || isInUse(stateRoot, version);
    if (isNeeded && existsSync(scriptOf(release))) return release;
    remove(stateRoot, version);
  }
  symlinkSync(relative(prefix, scriptOf(fetched)), join(prefix, 'crewd'));
  renameSync(prefix, directory);
  flushToDisk(binOf(stateRoot));
  return release;
}

/** Only with the update lock held. */
export function removeUnfinished(stateRoot: string): void {
  for (const name of readdirSync(binOf(stateRoot)).filter((each) => each.startsWith(UNFINISHED))) {
    rmSync(join(binOf(stateRoot), name), { recursive: true, force: true });
  }
}

export function removeUnused(stateRoot: string, kept: Release[]): void {
  for (const version of readdirSync(binOf(stateRoot)).filter((name) => valid(name) === name)) {
    const isKept = kept.some(({ root }) => root.startsWith(`${join(binOf(stateRoot), version)}/`));
    if (!isKept && !isInUse(stateRoot, version)) remove(stateRoot, version);
  }
}
