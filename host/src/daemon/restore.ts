import { existsSync, mkdirSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { CrewError, messageOf } from '@crewd/protocol';
import type { Project, RuntimePaths } from '@crewd/protocol';
import { JOURNAL_ENTRY, unpack } from '../backup/archive.js';
import type { Manifest } from '../backup/archive.js';
import { checkJournal } from '../backup/journal-check.js';
import type { JournalSummary } from '../backup/journal-check.js';
import { Database } from '../journal/database.js';
import { findKeepers } from '../launching/keeper-places.js';
import { editProjects } from '../projects/projects.js';
import { readProjects } from '../projects/registry.js';
import { ensurePrivateDirectory, flushToDisk } from '../system/private-files.js';
import { composeOffline } from './composition.js';
import { holdLockWithoutServing } from './lock.js';

export interface Restored extends JournalSummary {
  repository: string;
  createdAt: string;
  /** Where the journal that was there has been moved. */
  replaced: string | null;
  /** Those whose directory is not here, or whose name is taken. */
  projectsLeftOut: Project[];
}

/** Any command that starts a daemon makes a journal, which holds nothing of the user's. */
function holdsRecords(file: string): boolean {
  let database: Database | undefined;
  try {
    database = Database.openToRead(file);
    const sql = "SELECT 1 FROM events WHERE type NOT IN ('runtimeStarted', 'runtimeStopping', 'diagnostic') LIMIT 1";
    return database.version > 0 && database.statement(sql).get() !== undefined;
  } catch {
    return existsSync(file);
  } finally {
    database?.close();
  }
}

function requireFree(paths: RuntimePaths, replaces: boolean): void {
  if (!holdLockWithoutServing(paths)) throw new CrewError('a daemon serves this repository', 'Use `crewd stop` first.');
  const keepers = findKeepers(paths).join(' ');
  if (keepers) {
    const remedy = `Use \`crewd runs\` and then \`crewd stop\`. If no daemon can start, \`kill ${keepers}\` stops them.`;
    throw new CrewError('workers of this repository have outlived their daemon', remedy);
  }
  if (replaces || !holdsRecords(paths.database)) return;
  throw new CrewError(
    `${paths.repository} already has records`,
    'Pass --force to move them aside, or restore into another --state-dir.',
  );
}

/**
 * A backup names workers, panes and workspaces that may still be another daemon's. Left so, the daemon of the restored
 * journal would take them over, or delete them.
 */
async function disown(paths: RuntimePaths, file: string, isInPlace: boolean): Promise<void> {
  const { journal, database, records, editors, launches } = composeOffline({ ...paths, database: file });
  const settled = journal.commit((change) => {
    database.statement('DELETE FROM panes').run();
    for (const launch of launches.live()) {
      const editor = editors.open(change, launch.runId);
      launches.save({ ...launch, live: false });
      if (launch.process) editor.recordWorkerGone({ pid: launch.process.pid, exitCode: null, signal: null });
      editor.releaseWorker('its records were restored from a backup, without its worker');
    }
    for (const { runId, state, workspacePath } of records.runs.all({ 'ended = ?': false })) {
      if (state !== 'queued' && !isInPlace)
        editors.open(change, runId).end('lost', `its records were restored away from its workspace, ${workspacePath}`);
    }
    // A daemon deletes a workspace that was still being made, and a worker may have used this one since.
    for (const held of records.leases.all(isInPlace ? { 'state = ?': 'allocating' } : { 'state != ?': 'released' })) {
      const payload = { kind: 'leaseReleased', leaseId: held.leaseId, lease: { ...held, state: 'released' } } as const;
      editors.open(change, held.runId).append({ type: 'workspaceEvent', payload });
    }
  });
  await settled.finally(() => journal.close());
}

function moveAside(paths: RuntimePaths): string | null {
  const present = ['', '-wal', '-shm'].filter((suffix) => existsSync(paths.database + suffix));
  if (present.length === 0) return null;
  const aside = join(paths.directory, `replaced-${Date.now()}.db`);
  for (const suffix of present) renameSync(paths.database + suffix, aside + suffix);
  return aside;
}

function restoreProjects(paths: RuntimePaths, manifest: Manifest): Promise<Project[]> {
  return editProjects(paths.stateRoot, (projects) =>
    manifest.projects.filter((saved) => {
      const path = saved.path === manifest.repository ? paths.repository : saved.path;
      const known = projects.find(({ name }) => name === saved.name);
      if (!known && existsSync(path)) projects.push({ ...saved, path });
      return known ? known.path !== path : !existsSync(path);
    }),
  );
}

/** Nothing that is there is touched until the whole backup has been unpacked and checked, and nothing is deleted. */
export async function restoreBackup(paths: RuntimePaths, file: string, replaces: boolean): Promise<Restored> {
  ensurePrivateDirectory(paths.directory);
  requireFree(paths, replaces);
  readProjects(paths.stateRoot);
  const staging = join(paths.directory, 'restoring');
  const journal = join(staging, JOURNAL_ENTRY);
  rmSync(staging, { recursive: true, force: true });
  try {
    for (const folder of ['artifacts', 'briefs']) mkdirSync(join(staging, folder), { recursive: true, mode: 0o700 });
    let [manifest, summary]: [Manifest?, JournalSummary?] = [];
    try {
      manifest = unpack(file, (name) => join(staging, name));
      summary = checkJournal(journal);
    } catch (error) {
      throw new CrewError(
        `cannot restore ${file}: ${messageOf(error)}`,
        'Nothing was changed. Give a file that `crewd backup` wrote.',
      );
    }
    await disown(paths, journal, manifest.directory === paths.directory);
    for (const folder of ['artifacts', 'briefs']) {
      ensurePrivateDirectory(join(paths.directory, folder));
      for (const name of readdirSync(join(staging, folder)))
        renameSync(join(staging, folder, name), join(paths.directory, folder, name));
      flushToDisk(join(paths.directory, folder));
    }
    const replaced = moveAside(paths);
    renameSync(journal, paths.database);
    flushToDisk(paths.directory);
    const projectsLeftOut = await restoreProjects(paths, manifest);
    return { ...summary, repository: manifest.repository, createdAt: manifest.createdAt, replaced, projectsLeftOut };
  } finally {
    rmSync(staging, { recursive: true, force: true });
  }
}
