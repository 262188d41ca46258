import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, isAbsolute, join } from 'node:path';
import type { Vendor } from '@crewd/protocol/plugin';

/**
 * Where a vendor's CLI is. A checkout of Crew has pinned versions, and installs them on first use. An installed Crew
 * has none, and uses the one on the user's PATH.
 */
export function findVendorDirectory(root: string, { command }: Vendor): string | undefined {
  const pinned = join(root, 'fixtures/vendors');
  if (existsSync(pinned)) {
    spawnSync(process.execPath, [join(root, 'host/scripts/install-if-stale.js'), pinned], { stdio: 'inherit' });
  }
  const directories = existsSync(pinned)
    ? [join(pinned, 'node_modules/.bin')]
    : (process.env.PATH ?? '').split(delimiter);
  return directories.find((directory) => isAbsolute(directory) && existsSync(join(directory, command)));
}
