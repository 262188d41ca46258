// Plugins that `crewd plugin add` put under the state root. Each version has a directory of its own, which a running
// daemon has never imported; a link, replaced in one step, says which is in use.
import { mkdtempSync, readdirSync, readlinkSync, renameSync, rmSync, statSync, symlinkSync, utimesSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import type { Manifest } from '@crewd/protocol/plugin';
import { ensurePrivateDirectory } from '../../system/private-files.js';

/**
 * How long a replaced version is kept. A live worker keeps using the version that launched it, even after a restart.
 */
const KEEP_RETIRED_MS = 30 * 24 * 60 * 60 * 1000;

const linksIn = (stateRoot: string): string => join(stateRoot, 'plugins');
const versionsIn = (stateRoot: string): string => join(stateRoot, 'plugin-versions');

function list(directory: string): string[] {
  return statSync(directory, { throwIfNoEntry: false }) ? readdirSync(directory).toSorted() : [];
}

export interface Installed {
  /** Such as `adapter-example`. */
  id: string;
  directory: string;
}

export function idOf({ kind, name }: Manifest): string {
  return `${kind}-${name}`;
}

export function installedPlugins(stateRoot: string): Installed[] {
  const links = linksIn(stateRoot);
  return list(links).flatMap((id) => {
    try {
      return id.startsWith('.') ? [] : { id, directory: resolve(links, readlinkSync(join(links, id))) };
    } catch {
      // The link has just been removed, or this is a stray file.
      return [];
    }
  });
}

export function newVersionDirectory(stateRoot: string): string {
  ensurePrivateDirectory(versionsIn(stateRoot));
  return mkdtempSync(join(versionsIn(stateRoot), 'v'));
}

/** Marks the version in use under this id as retired, and removes the versions that were retired long enough ago. */
function retire(stateRoot: string, id: string): void {
  const inUse = installedPlugins(stateRoot);
  for (const directory of list(versionsIn(stateRoot)).map((name) => join(versionsIn(stateRoot), name))) {
    const user = inUse.find((installed) => installed.directory.startsWith(`${directory}/`));
    if (user?.id === id) utimesSync(directory, new Date(), new Date());
    if (!user && Date.now() - statSync(directory).mtimeMs > KEEP_RETIRED_MS)
      rmSync(directory, { recursive: true, force: true });
  }
}

export function activate(stateRoot: string, { id, directory }: Installed): void {
  const links = linksIn(stateRoot);
  ensurePrivateDirectory(links);
  retire(stateRoot, id);
  const unfinished = join(links, `.${id}.${process.pid}`);
  symlinkSync(relative(links, directory), unfinished);
  renameSync(unfinished, join(links, id));
}

export function deactivate(stateRoot: string, id: string): void {
  retire(stateRoot, id);
  rmSync(join(linksIn(stateRoot), id));
}
