import { existsSync, renameSync, rmSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { systemCodeOf } from '@crewd/protocol';
import type { RuntimePaths } from '@crewd/protocol';
import { Database } from '../../core/journal/database.js';
import { Records } from '../../core/journal/records.js';
import { INSTALLATION } from '../../system/installation.js';
import { flushToDisk, scratchDirectoryIn } from '../../system/private-files.js';
import { BRIEF_REVISIONS } from '../briefs/index.js';
import { readProjects } from '../projects/index.js';
import { ArchiveWriter, JOURNAL_ENTRY } from './archive.js';
import { checkJournal } from './journal-check.js';
import type { JournalSummary } from './journal-check.js';

export interface Backup extends JournalSummary {
  file: string;
  /** Artifacts and briefs that the journal names, and that were already gone or damaged. */
  missing: string[];
}

function filesNamedIn(journal: string): string[] {
  const database = Database.openToRead(journal);
  try {
    const records = new Records(database);
    const artifacts = records.artifacts.all().map(({ sha256 }) => `artifacts/${sha256}`);
    const briefs = records
      .table(BRIEF_REVISIONS)
      .all()
      .map(({ sha256 }) => `briefs/${sha256}`);
    return [...new Set([...artifacts, ...briefs])].toSorted();
  } finally {
    database.close();
  }
}

/** Adds a file that is named by its hash. False if the file is missing or damaged. */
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
 * Writes a backup, which gets its name only once it is complete. A daemon may keep running: the journal is copied at
 * one moment, and the files that it names never change.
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
    // Tries again if files were missing. `crewd clean` may have deleted them, with their records, since the copy.
    const result = first.missing.length > 0 ? attempt('second') : first;
    renameSync(join(scratch, existsSync(join(scratch, 'second')) ? 'second' : 'first'), file);
    flushToDisk(dirname(file));
    return { file, ...result };
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
