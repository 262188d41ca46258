import { labelOf, RpcError } from '@crewd/protocol';
import type { ResilientClient } from '@crewd/protocol';
import { leaseOf, withDaemon } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { ifSupported } from '../../core/commands/older-daemon.js';
import { oneLine, print, tell } from '../../core/commands/output.js';
import { shortId } from '../../system/text.js';
import type { Row } from '../run-table.js';
import { forEachRun, resolveRuns } from '../several-runs.js';
import type { Outcome } from '../several-runs.js';
import { listRows } from './runs.js';

const LABEL_CHARS = 40;

function describeRun(row: Row): string {
  return `run ${shortId(row.runId)} (${oneLine(labelOf(row), LABEL_CHARS)})`;
}

async function releaseOne(client: ResilientClient, runId: string): Promise<Outcome> {
  const { leases = [] } = (await ifSupported(client.call('workspace/list', { runId }))) ?? {};
  const shared = leases.filter(({ isolationKind, state }) => isolationKind === 'shared' && state !== 'released');
  for (const { leaseId } of shared) await client.call('workspace/release', { leaseId });
  // A run that only held the shared checkout has been released by now, which releasing that lease again reports.
  const { leaseId: own } = await client.call('run/get', { runId });
  const isOwnThere = own !== undefined && leases.find(({ leaseId }) => leaseId === own)?.state !== 'released';
  const held = own === undefined ? leases.findLast(({ isolationKind }) => isolationKind === 'shared') : shared[0];
  const leaseId = (isOwnThere ? own : held?.leaseId) ?? (await leaseOf(client, runId));
  const result = await client.call('workspace/release', { leaseId });
  if (!result.released)
    return { result, error: new RpcError('cleanup_failed', result.detail!, 'Mend that, and release it again.') };
  return {
    result,
    wording: `released the workspace of run ${shortId(runId)}${result.detail ? `; ${result.detail}` : ''}`,
  };
}

/** Chooses the workspaces by their files as they are now. One whose run is open is left, since that may go on. */
async function choose(client: ResilientClient, named: string[], workStates: Row['work'][]): Promise<Row[]> {
  const leaseIds = new Set(await Promise.all(named.map((runId) => leaseOf(client, runId))));
  const rows = (await listRows(client, { fresh: true })).filter(
    ({ hasWorkspace, leaseId, work }) =>
      hasWorkspace &&
      (named.length === 0 || leaseIds.has(leaseId!)) &&
      (workStates.length === 0 || workStates.includes(work)),
  );
  const open = new Set((await client.call('run/list', { ended: false })).runs.map(({ leaseId }) => leaseId));
  for (const row of rows.filter(({ leaseId, status }) => open.has(leaseId) && status === 'done'))
    tell(
      `crewd: ${describeRun(row)} is still open, so it is left; \`crewd finish ${shortId(row.runId)}\` ends it`,
      'yellow',
    );
  return rows.filter(({ leaseId }) => !open.has(leaseId));
}

export function release(invocation: Invocation): Promise<number> {
  const workStates = [
    invocation.has('--landed') ? 'landed' : [],
    invocation.has('--empty') ? 'unchanged' : [],
  ].flat() as Row['work'][];
  if (invocation.args.length + workStates.length === 0)
    throw invocation.misuse('release needs <run>, --landed or --empty');
  return withDaemon(invocation, async (client) => {
    const [named, isDry] = [await resolveRuns(invocation, client), invocation.has('--dry-run')];
    if (workStates.length === 0 && !isDry) return forEachRun(invocation, named, (runId) => releaseOne(client, runId));
    const rows = new Map((await choose(client, named, workStates)).map((row) => [row.runId, row]));
    if (rows.size === 0 && !invocation.has('--json')) print('There is nothing to release.');
    const preview = (row: Row): Outcome => ({
      result: { released: false, work: row.work },
      wording: `would release ${describeRun(row)}: ${row.work}`,
    });
    const act = async (runId: string): Promise<Outcome> =>
      isDry ? preview(rows.get(runId)!) : releaseOne(client, runId);
    return forEachRun(invocation, [...rows.keys()], act, false);
  });
}
