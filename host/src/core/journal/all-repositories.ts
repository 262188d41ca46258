import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { messageOf, OWNER_FILE, repositoryIdOf, runtimePathsOf } from '@crewd/protocol';
import type { RuntimePaths } from '@crewd/protocol';
import { Database } from './database.js';
import { EventReader } from './event-reader.js';
import { Records } from './records.js';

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

export interface Findings<Item> {
  items: (Item & { repository: string })[];
  /** One message for each repository whose records could not be read. The other repositories are still read. */
  unread: string[];
}

/** Reads a repository's journal, read-only, so that no daemon has to run. */
export function readJournal<Item>(
  { database: file, projectId }: RuntimePaths,
  read: (records: Records, events: EventReader) => Item[],
): Item[] {
  const database = Database.openToRead(file);
  try {
    return database.version === 0
      ? []
      : database.transaction(() => read(new Records(database), new EventReader(database, projectId)));
  } finally {
    database.close();
  }
}

/** Reads every repository's journal. */
export function readEveryJournal<Item>(stateRoot: string, read: (records: Records) => Item[]): Findings<Item> {
  const { known, nameless } = listRepositories(stateRoot);
  const unread = nameless.map((directory) => `${directory} does not name its repository`);
  const items = known.flatMap((paths) => {
    const { repository } = paths;
    try {
      return readJournal(paths, read).map((item) => ({ ...item, repository }));
    } catch (error) {
      unread.push(`${repository}: ${messageOf(error)}`);
      return [];
    }
  });
  return { items, unread };
}
