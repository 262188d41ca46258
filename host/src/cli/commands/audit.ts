import { exportEvents, journalTime, requireJournal } from '../../journal/export.js';
import type { Invocation } from '../invocation.js';
import { tell } from '../output.js';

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
  const { checkJournal, requireAdoptable } = await import('../../backup/journal-check.js');
  const named = invocation.text('--journal');
  if (named === undefined) requireJournal(invocation.paths);
  const file = named ?? invocation.paths.database;
  const summary = checkJournal(file, invocation.has('--replay'));
  await requireAdoptable(file);
  invocation.report(summary, `the journal is sound: ${summary.events} events, ${summary.runs} runs`);
}
