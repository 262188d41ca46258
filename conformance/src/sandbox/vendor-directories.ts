import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, isAbsolute, join } from 'node:path';
import { CrewError } from '@crewd/protocol';
import type { Vendor } from '@crewd/protocol/plugin';

/** A checkout of Crew has pinned vendors, and installs them on first use. Gives the directory of their commands. */
export function installPinnedVendors(root: string): string | undefined {
  const pinned = join(root, 'fixtures/vendors');
  if (!existsSync(pinned)) return undefined;
  const { status } = spawnSync(process.execPath, [join(root, 'host/scripts/install-if-stale.js'), pinned], {
    stdio: ['ignore', 2, 2],
  });
  if (status !== 0) throw new CrewError('the pinned vendors could not be installed', 'Run `npm run setup`.');
  return join(pinned, 'node_modules/.bin');
}

/** The PATH on which to run a vendor against the scripted model: the pinned one, else the user's. Empty if it is on neither. */
export function findVendorDirectories(root: string, { command }: Vendor): string[] {
  const pinned = installPinnedVendors(root);
  if (pinned !== undefined && existsSync(join(pinned, command))) return [pinned];
  const directories = (process.env.PATH ?? '').split(delimiter).filter((directory) => isAbsolute(directory));
  const isFound = isAbsolute(command)
    ? existsSync(command)
    : directories.some((directory) => existsSync(join(directory, command)));
  return isFound ? directories : [];
}
