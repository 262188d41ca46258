import { closeSync, existsSync, openSync, realpathSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { CrewError, messageOf, systemCodeOf } from '@crewd/protocol';
import type { RuntimePaths } from '@crewd/protocol';
import { Database } from '../../core/journal/database.js';
import { EventReader } from '../../core/journal/event-reader.js';
import type { EventQuery } from '../../core/journal/event-reader.js';
import { isInside } from '../../system/private-files.js';

const RFC_3339 = /^(\d{4}-\d\d-\d\d)[Tt ](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d+)?(?:[Zz]|[+-]\d\d:\d\d)$/;

/** Rewrites an RFC 3339 time as the journal stores times, since the two are compared as text. */
export function journalTime(text: string, flag: string): string {
  const day = RFC_3339.exec(text)?.[1];
  const time = new Date(text.toUpperCase().replace(' ', 'T'));
  // Date would roll February 30 over into March.
  if (day && !Number.isNaN(time.getTime()) && new Date(day).toISOString().startsWith(day)) return time.toISOString();
  throw new CrewError(`${flag} is not an RFC 3339 time: "${text}"`, 'Write it like 2026-01-31T09:00:00Z.');
}

function openOutput(paths: RuntimePaths, output: string): number {
  try {
    const target = existsSync(output) ? realpathSync(output) : join(realpathSync(dirname(output)), basename(output));
    if (isInside(realpathSync(paths.directory), target)) throw new Error("it is among the daemon's own records");
    return openSync(output, 'w', 0o600);
  } catch (error) {
    const cause = systemCodeOf(error) === 'ENOENT' ? 'its directory does not exist' : messageOf(error);
    throw new CrewError(`cannot write ${output}: ${cause}`, 'Pass another path to --output.');
  }
}

export function requireJournal(paths: RuntimePaths): void {
  if (existsSync(paths.database)) return;
  throw new CrewError(
    `there is no journal for ${paths.repository}: ${paths.database} does not exist`,
    'Pass the --repo and --state-dir that its daemon was started with.',
    { code: 'not_found' },
  );
}

/** Writes events as JSON lines, exactly as journaled, with or without a daemon. Returns how many. */
export function exportEvents(paths: RuntimePaths, output: string, range: Pick<EventQuery, 'from' | 'to'>): number {
  requireJournal(paths);
  const database = Database.openToRead(paths.database);
  try {
    const reader = new EventReader(database, paths.projectId);
    const file = openOutput(paths, output);
    let count = 0;
    for (let page = reader.page(range); page.length > 0;) {
      writeFileSync(file, page.map(({ json }) => `${json}\n`).join(''));
      count += page.length;
      page = reader.page({ ...range, afterSequence: page.at(-1)!.sequence });
    }
    closeSync(file);
    return count;
  } finally {
    database.close();
  }
}
