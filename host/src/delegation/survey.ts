// First, because it must patch Reflect before tsyringe loads.
import 'reflect-metadata';
import { messageOf } from '@crewd/protocol';
import type { InboxItem, Run } from '@crewd/protocol';
import { Database } from '../journal/database.js';
import { Records } from '../journal/records.js';
import { listRepositories } from '../projects/repositories.js';
import { shellQuote } from '../system/programs.js';
import { byAge, inboxOf } from './inbox.js';

interface Survey<Item> {
  items: (Item & { repository: string })[];
  /** Why a repository's records could not be read. That hides none of the others. */
  unread: string[];
}

/** Reads every repository's journal, without the means to write, so that no daemon has to run. */
function survey<Item>(stateRoot: string, read: (records: Records) => Item[]): Survey<Item> {
  const { known, nameless } = listRepositories(stateRoot);
  const unread = nameless.map((directory) => `${directory} does not name its repository`);
  const items = known.flatMap(({ repository, database: file }) => {
    let database: Database | undefined;
    try {
      const records = new Records((database = Database.openToRead(file)));
      const found = database.version === 0 ? [] : database.transaction(() => read(records));
      return found.map((item) => ({ ...item, repository }));
    } catch (error) {
      unread.push(`${repository}: ${messageOf(error)}`);
      return [];
    } finally {
      database?.close();
    }
  });
  return { items, unread };
}

export function everyRun(stateRoot: string): Survey<Run> {
  return survey(stateRoot, ({ runs }) => runs.all({}));
}

export function everyInbox(stateRoot: string, taskId?: string): { items: InboxItem[]; unread: string[] } {
  const { items, unread } = survey(stateRoot, (records) => inboxOf(records, taskId));
  const placed = items.map((item) => ({
    ...item,
    commands: item.commands.map((command) => `${command} --repo ${shellQuote(item.repository)}`),
  }));
  return { items: byAge(placed), unread };
}
