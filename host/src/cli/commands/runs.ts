import { costOf, statusOf } from '@crewd/protocol';
import type { Params, ResilientClient, Run } from '@crewd/protocol';
import { terminalColumns } from '../../core/commands/columns.js';
import { collect, describeFormerPaths, withDaemon } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { ifSupported } from '../../core/commands/older-daemon.js';
import { print, printJson, tell } from '../../core/commands/output.js';
import { runTable } from '../run-table.js';
import type { Row } from '../run-table.js';
import { NO_RUNS } from '../wording.js';

type Filters = Params<'run/overview'>;

const FILTER_FLAGS = ['--open', '--unlanded', '--grep', '--since'];

function listingOf(invocation: Invocation, rows: Row[]): string {
  if (rows.length > 0) return runTable(rows, terminalColumns());
  return FILTER_FLAGS.some((flag) => invocation.has(flag)) ? 'No run matches.' : NO_RUNS;
}

function listRuns(client: ResilientClient, { ended }: Filters): Promise<Run[]> {
  return collect(
    (cursor) => client.call('run/list', { ended, cursor }),
    (page) => page.runs,
  );
}

export function listRows(client: ResilientClient, filters: Filters): Promise<Row[]> {
  return collect(
    (cursor) =>
      client.call('run/overview', { ...filters, fresh: cursor === undefined ? filters.fresh : undefined, cursor }),
    (page) => page.runs,
  );
}

/** The rows that a daemon of the first release can give. */
async function plainRows(client: ResilientClient, filters: Filters): Promise<Row[]> {
  if (filters.unlanded || filters.grep || filters.since) return listRows(client, filters);
  return (await listRuns(client, filters)).map((run) => ({
    ...run,
    title: '',
    status: statusOf(run),
    cost: costOf(run),
  }));
}

async function runsEverywhere(invocation: Invocation, filters: Filters): Promise<number> {
  const { readEveryJournal } = await import('../../core/journal/all-repositories.js');
  const { select } = await import('../../features/overview/index.js');
  const { items, unread } = readEveryJournal(invocation.stateRoot, (records) =>
    records.runs.all(filters.ended === undefined ? {} : { ended: filters.ended }).flatMap((run) => {
      const row = select(records, run, filters);
      return row ? { ...run, ...row, title: row.title } : [];
    }),
  );
  return invocation.reportAll(
    { runs: items, nextCursor: null, unread } as { unread: string[] },
    listingOf(invocation, items),
  );
}

export async function runs(invocation: Invocation): Promise<number | void> {
  const filters = {
    ended: invocation.has('--open') ? false : undefined,
    unlanded: invocation.has('--unlanded') || undefined,
    grep: invocation.text('--grep'),
    since: invocation.time('--since'),
  };
  const filter = FILTER_FLAGS.find((flag) => invocation.has(flag));
  const watching = ['--watch', '--pane'].find((flag) => invocation.has(flag));
  const ofPane = ['--display', '--placement'].find((flag) => invocation.has(flag));
  if (watching && filter) throw invocation.misuse(`give ${watching} or ${filter}, not both`);
  if (ofPane && !invocation.has('--pane')) throw invocation.misuse(`${ofPane} goes with --pane`);
  if (watching) return (await import('../watch/watch-command.js')).watchRuns(invocation);
  if (invocation.coversAll) return runsEverywhere(invocation, filters);
  return withDaemon(invocation, async (client) => {
    const rows = (await ifSupported(listRows(client, filters))) ?? (await plainRows(client, filters));
    if (invocation.has('--json')) {
      const whole = new Map((await listRuns(client, {})).map((run) => [run.runId, run]));
      // The run is read after its row, so its own keys are the newer ones.
      printJson({
        runs: rows.flatMap((row) => (whole.has(row.runId) ? { ...row, ...whole.get(row.runId) } : [])),
        nextCursor: null,
      });
    } else print(listingOf(invocation, rows));
    for (const note of await describeFormerPaths(invocation.paths, rows.length === 0 && !filter)) tell(note);
  });
}
