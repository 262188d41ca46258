import { existsSync, renameSync, rmSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { systemCodeOf } from '@crewd/protocol';
import type { RuntimePaths } from '@crewd/protocol';
import { Database } from '../journal/database.js';
import { readProjects } from '../projects/registry.js';
import { INSTALLATION } from '../system/installation.js';
import { flushToDisk } from '../system/private-files.js';
import { scratchDirectoryIn } from '../system/scratch.js';
import { ArchiveWriter, JOURNAL_ENTRY } from './archive.js';
import { checkJournal } from './journal-check.js';
import type { JournalSummary } from './journal-check.js';

export interface Backup extends JournalSummary {
  file: string;
  /** Artifacts and briefs that the journal names, and that were already gone or damaged. */
  missing: string[];
}

const FILES_NAMED = `
  SELECT 'artifacts/' || (record ->> 'sha256') AS name FROM artifacts
  UNION SELECT 'briefs/' || (record ->> 'sha256') FROM briefs`;

function filesNamedIn(journal: string): string[] {
  const database = Database.openToRead(journal);
  try {
    return database
      .statement<{ name: string }>(FILES_NAMED)
      .all()
      .map(({ name }) => name);
  } finally {
    database.close();
  }
}

/** False unless it was there, and whole. */
function add(archive: ArchiveWriter, paths: RuntimePaths, name: string): boolean {
  try {
    return archive.add(name, join(paths.directory, name)) === basename(name);
  } catch (error) {
    if (systemCodeOf(error) === 'ENOENT') return false;
    throw error;
  }
}

function pack(paths: RuntimePaths, file: string, journal: string): string[] {
  const archive = new ArchiveWriter(file);
  try {
    archive.add(JOURNAL_ENTRY, journal);
    const missing = filesNamedIn(journal).filter((name) => !add(archive, paths, name));
    const { repository, directory, stateRoot } = paths;
    archive.finish({
      createdAt: new Date().toISOString(),
      crewdVersion: INSTALLATION.version,
      repository,
      directory,
      projects: readProjects(stateRoot),
    });
    return missing;
  } finally {
    archive.close();
  }
}

/**
 * The journal is copied at one moment, and the files that it names never change, so a daemon may go on meanwhile. The
 * backup gets its name only once it is whole.
 */
export function writeBackup(paths: RuntimePaths, file: string, copyJournal: (copy: string) => void): Backup {
  const scratch = scratchDirectoryIn(dirname(file), '.crew-backup');
  const attempt = (name: string): Omit<Backup, 'file'> => {
    const journal = join(scratch, `${name}.db`);
    copyJournal(journal);
    return { ...checkJournal(journal), missing: pack(paths, join(scratch, name), journal) };
  };
  try {
    const first = attempt('first');
    // A clean may have deleted them, with their records, since the copy.
    const result = first.missing.length > 0 ? attempt('second') : first;
    renameSync(join(scratch, existsSync(join(scratch, 'second')) ? 'second' : 'first'), file);
    flushToDisk(dirname(file));
    return { file, ...result };
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
