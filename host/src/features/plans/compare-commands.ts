import { RpcError } from '@crewd/protocol';
import type { ResilientClient, Result } from '@crewd/protocol';
import { widthOf } from '../../core/commands/columns.js';
import { callerEnv, resolveTask, withDaemon, withRun } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { hanging, oneLine, table } from '../../core/commands/output.js';
import { count, shortId } from '../../system/text.js';
import { shortCost } from './plan-wording.js';

type Compared = Result<'task/compare'>;

const ANSWER_LINES = 12;

/** Looks for a plan's task first, as `ID` or `PLAN/ID`, and then for any task or run. */
async function fetch(client: ResilientClient, given: string): Promise<Compared> {
  const [name, id] = given.includes('/') ? given.split('/', 2) : [undefined, given];
  try {
    return await client.call('task/compare', { name, id });
  } catch (error) {
    const isUnknown = error instanceof RpcError && ['not_found', 'bad_params'].includes(error.data.code);
    if (!isUnknown || name !== undefined) throw error;
    return client.call('task/compare', { taskId: await resolveTask(client, given) });
  }
}

function describeTime(seconds: number): string {
  return seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m ${seconds % 60}s`;
}

function describeAnswer({ runId, adapter, answer, note, savedRef }: Compared['candidates'][number]): string {
  const lines = (answer ?? `(no answer${note ? `: ${note}` : ''})`).trim().split(/\r\n?|\n/);
  const more = lines.length > ANSWER_LINES ? [`… \`crewd result ${shortId(runId)}\` has all of it`] : [];
  const saved = savedRef ? `, saved as ${savedRef}` : '';
  return hanging([`${shortId(runId)} (${adapter}${saved}):`, ...lines.slice(0, ANSWER_LINES), ...more].join('\n'), 2);
}

export function compare(invocation: Invocation): Promise<void> {
  return withDaemon(invocation, async (client) => {
    const compared = await fetch(client, invocation.args[0]!);
    const { title, candidates } = compared;
    const rows = candidates.map(({ runId, adapter, status, work, change, verification, cost, seconds }) => [
      shortId(runId),
      adapter,
      work === 'landed' || work === 'released' ? work : status,
      change ? `${count(change.files, 'file')}, +${change.insertions} -${change.deletions}` : '',
      verification ?? 'not run',
      shortCost(cost),
      describeTime(seconds),
    ]);
    const sections = [
      oneLine(title, Infinity),
      table([['RUN', 'ADAPTER', 'STATE', 'CHANGE', 'CHECK', 'COST', 'TIME'], ...rows], widthOf),
      ...candidates.map(describeAnswer),
      "`crewd diff RUN` shows a run's work, and `crewd pick RUN` chooses it.",
    ];
    invocation.report(
      compared,
      candidates.length > 0 ? sections.join('\n\n') : 'No run of that task has a workspace of its own yet.',
    );
  });
}

export function pick(invocation: Invocation): Promise<void> {
  return withRun(invocation, async (client, runId) => {
    const picked = await client.call('task/pick', { runId, callerEnv: callerEnv() });
    const others = picked.others.map(({ runId: other, isReleased, savedRef }) => {
      const saved = savedRef ? `its work is saved as ${savedRef}` : 'it had no work to save';
      return `  run ${shortId(other)}: ${isReleased ? saved : 'its workspace is kept, since it is in use or could not be saved'}`;
    });
    const next =
      picked.plan === null
        ? `\`crewd land ${shortId(runId)}\` commits it`
        : `the plan goes on with it: \`crewd plan status ${picked.plan}\``;
    invocation.report(picked, [`picked run ${shortId(runId)}; ${next}`, ...others].join('\n'));
  });
}
