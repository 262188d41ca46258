import { existsSync, mkdirSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { CrewError, messageOf } from '@crewd/protocol';
import type { Project, RuntimePaths } from '@crewd/protocol';
import type { Host } from '../../core/commands/invocation.js';
import { Database } from '../../core/journal/database.js';
import { EventReader } from '../../core/journal/event-reader.js';
import { Journal } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import { PANES } from '../../core/panes/pane-follower.js';
import { RunEditors } from '../../core/runs/run-editor.js';
import { findKeepers } from '../../core/sessions/keepers.js';
import { Launches } from '../../core/sessions/launches.js';
import type { Resolve } from '../../system/injection.js';
import { holdLockWithoutServing } from '../../system/locks.js';
import { ensurePrivateDirectory, flushToDisk } from '../../system/private-files.js';
import { editProjects } from '../projects/index.js';
import { readProjects } from '../projects/index.js';
import { JOURNAL_ENTRY, unpack } from './archive.js';
import type { Manifest } from './archive.js';
import { checkJournal } from './journal-check.js';
import type { JournalSummary } from './journal-check.js';

export interface Restored extends JournalSummary {
  repository: string;
  createdAt: string;
  /** Where the journal that was there has been moved. */
  replaced: string | null;
  /** The projects that were not restored, because their directory is missing or their name is taken. */
  projectsLeftOut: Project[];
}

/**
 * Whether a journal holds anything of the user's. Any command that starts a daemon makes a journal, so existing is not
 * enough.
 */
function holdsRecords(file: string): boolean {
  let database: Database | undefined;
  try {
    database = Database.openToRead(file);
    return (
      database.version > 0 &&
      new EventReader(database, '').hasTypeOtherThan(['runtimeStarted', 'runtimeStopping', 'diagnostic'])
    );
  } catch {
    return existsSync(file);
  } finally {
    database?.close();
  }
}

function requireFree(paths: RuntimePaths, replaces: boolean): void {
  if (!holdLockWithoutServing(paths))
    throw new CrewError('a daemon serves this repository', 'Use `crewd stop` first.', { code: 'daemon_in_use' });
  const keepers = findKeepers(paths).join(' ');
  if (keepers) {
    const remedy = `Use \`crewd runs\` and then \`crewd stop\`. If no daemon can start, \`kill ${keepers}\` stops them.`;
    throw new CrewError('workers of this repository have outlived their daemon', remedy);
  }
  if (replaces || !holdsRecords(paths.database)) return;
  throw new CrewError(
    `${paths.repository} already has records`,
    'Pass --force to move them aside, or restore into another --state-dir.',
    { code: 'already_set' },
  );
}

/**
 * Detaches restored records from their workers, panes and workspaces, which may still be another daemon's. The restored
 * journal's daemon would otherwise take them over, or delete them.
 */
async function detachRecords(resolve: Resolve, isInPlace: boolean): Promise<void> {
  const [journal, records, editors, launches] = [
    resolve(Journal),
    resolve(Records),
    resolve(RunEditors),
    resolve(Launches),
  ];
  const settled = journal.commit((change) => {
    const panes = records.table(PANES);
    for (const { runId } of panes.all()) panes.delete(runId);
    for (const launch of launches.live()) {
      const editor = editors.open(change, launch.runId);
      launches.save({ ...launch, live: false });
      if (launch.process) editor.recordWorkerGone({ pid: launch.process.pid, exitCode: null, signal: null });
      editor.releaseWorker('its records were restored from a backup, without its worker');
    }
    for (const { runId, state, workspacePath } of records.openRuns()) {
      if (state !== 'queued' && !isInPlace)
        editors.open(change, runId).end('lost', `its records were restored away from its workspace, ${workspacePath}`);
    }
    // Even in place, releases a lease that was still being made. A daemon would delete its workspace, which a worker
    // may have used since.
    for (const held of records.leases.all(isInPlace ? { state: 'allocating' } : { state: { not: 'released' } })) {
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

/**
 * Restores a backup. Existing records are untouched until the whole backup is unpacked and checked, and are then moved
 * aside, not deleted.
 */
export async function restoreBackup(
  paths: RuntimePaths,
  file: string,
  replaces: boolean,
  host: Host,
): Promise<Restored> {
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
    await detachRecords(
      await host.composeOffline({ ...paths, database: journal }),
      manifest.directory === paths.directory,
    );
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
