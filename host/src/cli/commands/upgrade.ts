import { existsSync } from 'node:fs';
import { requireAdoptable } from '../../backup/journal-check.js';
import { THIS_RELEASE } from '../../releases/history.js';
import { restartDaemon } from '../../releases/restarting.js';
import type { Restarted } from '../../releases/restarting.js';
import { Updater } from '../../releases/updater.js';
import type { Switch } from '../../releases/updater.js';
import { credentialsFor, withDaemon } from '../daemon-client.js';
import type { Invocation } from '../invocation.js';
import { tell } from '../output.js';

function word({ repository, version, activeRuns }: Restarted): string {
  return `crewd ${version} serves ${repository}; live workers: ${activeRuns}`;
}

export async function restart(invocation: Invocation): Promise<void> {
  const { paths } = invocation;
  if (existsSync(paths.database)) await requireAdoptable(paths.database);
  const started = (): Promise<Restarted> =>
    withDaemon(invocation, async (client) => {
      const { activeRuns } = await client.call('runtime/status', {});
      return { repository: paths.repository, version: (await client.connection()).session.runtime.version, activeRuns };
    });
  const restarted = (await restartDaemon(paths, credentialsFor('operator'), THIS_RELEASE)) ?? (await started());
  invocation.report(restarted, word(restarted));
}

async function change(invocation: Invocation, how: (updater: Updater) => Promise<Switch>): Promise<number> {
  const result = await how(new Updater(invocation.stateRoot, credentialsFor('operator'), (step) => tell(step, 'dim')));
  const { from, to, restarted, notRestarted } = result;
  invocation.report(
    result,
    [`crewd ${to} is in use${from === to ? '' : `, in place of ${from}`}`, ...restarted.map(word)].join('\n'),
  );
  for (const cause of notRestarted) tell(`crewd: not restarted: ${cause}`, 'red');
  return notRestarted.length > 0 ? 1 : 0;
}

export function update(invocation: Invocation): Promise<number> {
  return change(invocation, (updater) => updater.update(invocation.args[0]!));
}

export function rollback(invocation: Invocation): Promise<number> {
  return change(invocation, (updater) => updater.rollback());
}
