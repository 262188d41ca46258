import { existsSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { CrewError } from '@crewd/protocol';
import { writeBackup } from '../../backup/backup.js';
import { restoreBackup } from '../../daemon/restore.js';
import { Database } from '../../journal/database.js';
import { requireJournal } from '../../journal/export.js';
import { ensurePrivateDirectory } from '../../system/private-files.js';
import type { Invocation } from '../invocation.js';
import { tell } from '../output.js';

/** Not the current directory, where a file full of unredacted patches would get committed. */
function defaultFile({ paths }: Invocation): string {
  const directory = join(paths.stateRoot, 'backups');
  ensurePrivateDirectory(directory);
  return join(directory, `${basename(paths.repository)}-${new Date().toISOString().replaceAll(':', '-')}.crewbackup`);
}

export function backup(invocation: Invocation): number {
  const { paths } = invocation;
  requireJournal(paths);
  const file = resolve(invocation.text('--output') ?? defaultFile(invocation));
  const obstacle = existsSync(file)
    ? 'it already exists'
    : !existsSync(dirname(file)) && 'its directory does not exist';
  if (obstacle) throw new CrewError(`cannot write ${file}: ${obstacle}`, 'Pass another path to --output.');
  const written = writeBackup(paths, file, (copy) => Database.copy(paths.database, copy));
  invocation.report(written, file);
  tell(`backed up ${written.runs} runs and ${written.events} events of ${paths.repository}`, 'dim');
  for (const name of written.missing) tell(`crewd: ${name} was already missing or damaged`, 'red');
  return written.missing.length > 0 ? 1 : 0;
}

export async function restore(invocation: Invocation): Promise<void> {
  const file = resolve(invocation.args[0]!);
  if (!statSync(file, { throwIfNoEntry: false })?.isFile())
    throw new CrewError(`there is no file ${file}`, 'Give a file that `crewd backup` wrote.');
  const restored = await restoreBackup(invocation.paths, file, invocation.has('--force'));
  const { runs, events, repository, createdAt, replaced, projectsLeftOut } = restored;
  invocation.report(restored, `restored ${runs} runs and ${events} events, as ${repository} had them at ${createdAt}`);
  if (replaced) tell(`the journal that was there is now ${replaced}`, 'dim');
  for (const { name, remote, path } of projectsLeftOut) {
    tell(
      `crewd: the project ${name} (${remote ?? path}) was left out: its directory is not here, or its name is taken`,
      'yellow',
    );
  }
}
