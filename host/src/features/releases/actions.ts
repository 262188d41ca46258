import { existsSync } from 'node:fs';
import { RpcError } from '@crewd/protocol';
import { credentialsFor, withDaemon } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { tell } from '../../core/commands/output.js';
import { requireAdoptable } from '../backup/index.js';
import { THIS_RELEASE } from './history.js';
import { restartDaemon } from './restarting.js';
import type { Restarted } from './restarting.js';
import { Updater } from './updater.js';
import type { Switch } from './updater.js';

function describeRestart({ repository, version, activeRuns }: Restarted): string {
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
  invocation.report(restarted, describeRestart(restarted));
}

async function change(invocation: Invocation, how: (updater: Updater) => Promise<Switch>): Promise<number> {
  const result = await how(new Updater(invocation.stateRoot, credentialsFor('operator'), (step) => tell(step, 'dim')));
  const { from, to, restarted, notRestarted } = result;
  const inUse = from === to ? `crewd ${to} is in use` : `crewd ${to} is in use, in place of ${from}`;
  const wording = [inUse, ...restarted.map(describeRestart)].join('\n');
  const left = notRestarted.map((cause) => `not restarted: ${cause}`).join('\n');
  if (left)
    return invocation.reportFailure(
      result,
      new RpcError('command_failed', left, 'Mend that, and run `crewd restart` there.'),
      wording,
    );
  invocation.report(result, wording);
  return 0;
}

export function update(invocation: Invocation): Promise<number> {
  return change(invocation, (updater) => updater.update(invocation.args[0]!));
}

export function rollback(invocation: Invocation): Promise<number> {
  return change(invocation, (updater) => updater.rollback());
}
