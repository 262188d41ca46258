import { existsSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { CrewError, RpcError } from '@crewd/protocol';
import type { Invocation } from '../../core/commands/invocation.js';
import { tell } from '../../core/commands/output.js';
import { Database } from '../../core/journal/database.js';
import { ensurePrivateDirectory } from '../../system/private-files.js';
import { writeBackup } from './backup.js';
import { exportEvents, journalTime, requireJournal } from './export.js';
import { checkJournal, requireAdoptable } from './journal-check.js';
import { restoreBackup } from './restore.js';

/**
 * Gives a path under the state root. In the current directory, a file full of unredacted patches could get committed.
 */
function defaultFile({ paths }: Invocation): string {
  const directory = join(paths.stateRoot, 'backups');
  ensurePrivateDirectory(directory);
  return join(directory, `${basename(paths.repository)}-${new Date().toISOString().replaceAll(':', '-')}.crewbackup`);
}

export function backup(invocation: Invocation): number {
  const { paths } = invocation;
  requireJournal(paths);
  const file = resolve(invocation.text('--output') ?? defaultFile(invocation));
  const problem = existsSync(file) ? 'it already exists' : !existsSync(dirname(file)) && 'its directory does not exist';
  if (problem)
    throw new CrewError(`cannot write ${file}: ${problem}`, 'Pass another path to --output.', {
      code: 'file_unusable',
    });
  const written = writeBackup(paths, file, (copy) => Database.copy(paths.database, copy));
  tell(`backed up ${written.runs} runs and ${written.events} events of ${paths.repository}`, 'dim');
  const lost = written.missing.map((name) => `${name} was already missing or damaged`).join('; ');
  if (lost)
    return invocation.reportFailure(written, new RpcError('file_damaged', lost, 'The backup has all the rest.'), file);
  invocation.report(written, file);
  return 0;
}

export async function restore(invocation: Invocation): Promise<void> {
  const file = resolve(invocation.args[0]!);
  if (!statSync(file, { throwIfNoEntry: false })?.isFile())
    throw new CrewError(`there is no file ${file}`, 'Give a file that `crewd backup` wrote.', { code: 'not_found' });
  const restored = await restoreBackup(invocation.paths, file, invocation.has('--force'), invocation.host);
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

export function exportJournal(invocation: Invocation): void {
  const output = invocation.text('--output');
  if (output === undefined || output === '-') throw invocation.misuse('--output must name the file to write');
  const [from, to] = ['--from', '--to'].map((flag) => {
    const text = invocation.text(flag);
    return text === undefined ? undefined : journalTime(text, flag);
  });
  if (from !== undefined && to !== undefined && from > to) throw invocation.misuse('--from is later than --to');
  tell(`exported ${exportEvents(invocation.paths, output, { from, to })} events to ${output}`);
}

export async function check(invocation: Invocation): Promise<void> {
  const named = invocation.text('--journal');
  if (named === undefined) requireJournal(invocation.paths);
  const file = named ?? invocation.paths.database;
  const summary = checkJournal(file, invocation.has('--replay') ? await invocation.host.features() : undefined);
  await requireAdoptable(file);
  invocation.report(summary, `the journal is sound: ${summary.events} events, ${summary.runs} runs`);
}
