// The repository on a machine in which it runs another computer's workers. It has that computer's commits, and no files.
import { existsSync, mkdirSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { RuntimePaths } from '@crewd/protocol';
import { Git } from '../../core/workspaces/git.js';
import { ensurePrivateDirectory, writeDurably } from '../../system/private-files.js';
import type { Origin } from './link.js';
import { COPIED_CONFIG } from './repository-settings.js';

/** Filters need programs and keys that stay with the user, so files are checked out as they are stored. */
const ATTRIBUTES = '* -filter\n';

function copiesIn(stateRoot: string): string {
  return join(stateRoot, 'machines');
}

export function isRepositoryCopy({ stateRoot, repository }: RuntimePaths): boolean {
  return existsSync(copiesIn(stateRoot)) && dirname(dirname(repository)) === realpathSync.native(copiesIn(stateRoot));
}

/** Makes the copy unless it is there, and gives its path. */
export async function ensureRepositoryCopy(stateRoot: string, origin: Origin): Promise<string> {
  const parent = join(copiesIn(stateRoot), origin.id);
  ensurePrivateDirectory(parent);
  const directory = join(parent, origin.repositoryName.replace(/[^\w-]/g, '_').slice(0, 64) || 'repository');
  const attributes = join(directory, '.git/info/attributes');
  if (existsSync(attributes)) return directory;
  await new Git(parent).text('init', '--quiet', '--template=', `--object-format=${origin.objectFormat}`, directory);
  await new Git(directory).text('config', 'include.path', COPIED_CONFIG);
  mkdirSync(dirname(attributes), { recursive: true });
  writeDurably(attributes, ATTRIBUTES);
  return directory;
}
