import { isDeepStrictEqual } from 'node:util';
import type { Lease } from '@crewd/protocol';
import { Clock } from '../../system/clock.js';
import { Semaphore } from '../../system/concurrency.js';
import { service } from '../../system/injection.js';
import { Jobs } from '../jobs.js';
import { Records } from '../journal/records.js';
import { Leases } from './leases.js';
import { Measuring } from './measuring.js';

const AT_ONCE = 3;
/** How long a list waits for the workspaces that have changed. The rest are measured for the next one. */
const DUE_MS = 5_000;
/** How long it spends on the others, which a person may have edited or committed by hand. */
const SPARE_MS = 300;

/** Keeps the measures of workspaces up to date, when somebody looks at them. */
@service()
export class Measurements {
  private readonly slots = new Semaphore(AT_ONCE);
  private readonly running = new Map<string, Promise<boolean>>();
  private readonly lookedAt = new Map<string, number>();

  constructor(
    private readonly records: Records,
    private readonly leases: Leases,
    private readonly measuring: Measuring,
    private readonly jobs: Jobs,
    private readonly clock: Clock,
  ) {}

  /** Measures what is due, and then as much else as there is time for. If it `isQuick`, it only begins the first. */
  async refresh(isQuick: boolean = false): Promise<void> {
    const leases = this.own();
    const due = leases.filter((lease) => this.measuring.isDue(lease));
    if (isQuick) return due.forEach((lease) => this.request(lease));
    if (due.length > 0)
      await this.clock.waitAtMost(DUE_MS, Promise.all(due.toReversed().map((lease) => this.measure(lease))));
    const ageOf = ({ leaseId }: Lease): number => this.lookedAt.get(leaseId) ?? 0;
    const others = leases
      .filter((lease) => !due.includes(lease) && !this.hasBusyRemoteRun(lease))
      .toSorted((a, b) => ageOf(a) - ageOf(b));
    const until = this.clock.now() + SPARE_MS;
    const work = async (): Promise<void> => {
      while (others.length > 0 && this.clock.now() < until) await this.measure(others.shift()!);
    };
    if (others.length > 0) await this.clock.waitAtMost(DUE_MS, Promise.all(Array.from({ length: AT_ONCE }, work)));
  }

  /** Measures every workspace now. Gives the ids of the leases that could not be. */
  async refreshAll(): Promise<Set<string>> {
    await Promise.all(this.running.values());
    const leases = this.own();
    const results = await Promise.all(leases.map((lease) => this.measure(lease)));
    return new Set(leases.flatMap(({ leaseId }, index) => (results[index] ? [] : leaseId)));
  }

  /** Has a workspace measured in the background. A new measure is journaled. */
  request(lease: Lease): void {
    void this.measure(lease);
  }

  /** Such a workspace is only a copy, which gets the work when the turn ends. */
  private hasBusyRemoteRun({ leaseId }: Lease): boolean {
    return this.leases.busyRunIn(leaseId)?.machine !== undefined;
  }

  private own(): Lease[] {
    return this.records.existingWorkspaces().filter(({ isolationKind }) => isolationKind !== 'shared');
  }

  private measure({ leaseId }: Lease): Promise<boolean> {
    const known = this.running.get(leaseId);
    if (known) return known;
    const measuring = this.slots
      .run(() => this.jobs.exclusively(`measure:${leaseId}`, () => this.store(leaseId)))
      // A workspace that is gone or disconnected keeps its last measure. Its own commands say what is wrong.
      .then(
        () => true,
        () => false,
      )
      .finally(() => this.running.delete(leaseId));
    this.running.set(leaseId, measuring);
    return measuring;
  }

  private async store(leaseId: string): Promise<void> {
    this.lookedAt.set(leaseId, this.clock.now());
    const lease = this.leases.usable(leaseId);
    const measured = await this.measuring.measure(lease);
    // A release that has begun meanwhile may have taken files away.
    this.leases.usable(leaseId);
    if (!isDeepStrictEqual({ ...measured, at: '' }, { ...lease.measured, at: '' }))
      await this.leases.note(lease, 'workMeasured', { measured });
  }
}
