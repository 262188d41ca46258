import { existsSync } from 'node:fs';
import { CrewError } from '@crewd/protocol';
import type { Invocation } from '../../core/commands/invocation.js';
import { print, tell } from '../../core/commands/output.js';
import { Journal } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import { Launches } from '../../core/sessions/launches.js';
import { Leases } from '../../core/workspaces/leases.js';
import { holdLockWithoutServing } from '../../system/locks.js';
import { isRunning } from '../../system/processes.js';

const EXIT_ALREADY_RELEASED = 2;

/** Releases a lease by its id, with no daemon. */
export async function releaseLease(invocation: Invocation): Promise<number> {
  const { paths } = invocation;
  const leaseId = invocation.text('--lease-id');
  if (leaseId === undefined) throw invocation.misuse('lease release needs --lease-id');
  if (!existsSync(paths.database))
    throw new CrewError(`there is no lease ${leaseId}`, 'This repository has no journal.');
  if (!holdLockWithoutServing(paths)) {
    throw new CrewError('a runtime serves this repository', 'Use `crewd release <run>`, or `crewd stop` first.');
  }
  const resolve = await invocation.host.composeOffline(paths);
  const [journal, records, launches, leases] = [resolve(Journal), resolve(Records), resolve(Launches), resolve(Leases)];
  try {
    const lease = records.leases.get(leaseId);
    if (lease.state === 'released') {
      tell(`crewd: lease ${leaseId} is already released`);
      return EXIT_ALREADY_RELEASED;
    }
    if (lease.state === 'active' && !invocation.has('--yes')) {
      throw new CrewError(
        `lease ${leaseId} is active: run ${lease.runId} would lose its workspace`,
        'Pass --yes to release it.',
      );
    }
    const isInUse = launches
      .live()
      .some(({ runId, process }) => records.runs.get(runId).leaseId === leaseId && process && isRunning(process));
    if (isInUse)
      throw new CrewError('a worker that outlived its daemon still works there', 'End its run with `crewd cancel`.');

    if (lease.state === 'allocating') await leases.discard(lease);
    const detail = lease.state === 'allocating' ? null : (await leases.release(leaseId)).detail;
    if (records.leases.get(leaseId).state !== 'released')
      throw new CrewError(detail ?? `${lease.path} was kept`, 'Mend that, and try again.');
    print(`lease ${leaseId} released`);
    if (detail) tell(detail);
    return 0;
  } finally {
    journal.close();
  }
}
