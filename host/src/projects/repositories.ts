import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { OWNER_FILE, repositoryIdOf, runtimePathsOf } from '@crewd/protocol';
import type { RuntimePaths } from '@crewd/protocol';

/** Every repository that has a journal under the state root, and the journals whose repository is not known. */
export function listRepositories(stateRoot: string): { known: RuntimePaths[]; nameless: string[] } {
  const parent = join(stateRoot, 'repos');
  const [known, nameless]: [RuntimePaths[], string[]] = [[], []];
  for (const directory of (existsSync(parent) ? readdirSync(parent) : []).map((id) => join(parent, id))) {
    if (!existsSync(join(directory, 'runtime.db'))) continue;
    const file = join(directory, OWNER_FILE);
    const repository = existsSync(file) ? readFileSync(file, 'utf8') : '';
    if (repositoryIdOf(repository) === basename(directory)) known.push(runtimePathsOf(stateRoot, repository));
    else nameless.push(directory);
  }
  return { known: known.toSorted((a, b) => a.repository.localeCompare(b.repository)), nameless };
}
