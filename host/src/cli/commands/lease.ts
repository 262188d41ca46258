import { existsSync } from 'node:fs';
import { CrewError } from '@crewd/protocol';
import { composeOffline } from '../../daemon/composition.js';
import { holdLockWithoutServing } from '../../daemon/lock.js';
import { isRunning } from '../../system/processes.js';
import type { Invocation } from '../invocation.js';
import { print, tell } from '../output.js';

const EXIT_ALREADY_RELEASED = 2;

export async function release(invocation: Invocation): Promise<number> {
  const { paths } = invocation;
  const leaseId = invocation.text('--lease-id');
  if (leaseId === undefined) throw invocation.misuse('lease release needs --lease-id');
  if (!existsSync(paths.database))
    throw new CrewError(`there is no lease ${leaseId}`, 'This repository has no journal.');
  if (!holdLockWithoutServing(paths)) {
    throw new CrewError('a runtime serves this repository', 'Use `crewd release <run>`, or `crewd stop` first.');
  }
  const { journal, records, launches, leases } = composeOffline(paths);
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
