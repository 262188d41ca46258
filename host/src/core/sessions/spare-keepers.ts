import { randomUUID } from 'node:crypto';
import { basename } from 'node:path';
import type { RuntimePaths, Timer } from '@crewd/protocol';
import { Clock } from '../../system/clock.js';
import { inject, PATHS, service } from '../../system/injection.js';
import { isRunning } from '../../system/processes.js';
import type { Service } from '../feature.js';
import { Jobs } from '../jobs.js';
import { Records } from '../journal/records.js';
import { RunWatcher } from '../runs/run-watcher.js';
import type { KeeperLink } from './keeper-link.js';
import { Keepers, keeperSockets } from './keepers.js';
import type { LaunchRecord } from './launches.js';

/** How long after a worker has its prompt the next keeper is started. The vendor needs the CPU first. */
const REPLACE_MS = 1_000;
/** How long a spare is kept. It holds memory, and launches come in bursts. */
const KEEP_MS = 5 * 60_000;
const MOST_SPARES = 4;
/** How long a stopping daemon waits for a spare to be gone. */
const EXIT_MS = 1_000;
const POLL_MS = 5;

interface Spare {
  link: Promise<KeeperLink | undefined>;
  expiry: Timer;
  isClaimed: boolean;
}

/** Starts keepers ahead of their launches. A spare has no worker, and exits when its connection closes. */
@service()
export class SpareKeepers implements Service {
  /** By the id of the launch that each is for. */
  private readonly spares = new Map<string, Spare>();

  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly records: Records,
    private readonly watcher: RunWatcher,
    private readonly keepers: Keepers,
    private readonly jobs: Jobs,
    private readonly clock: Clock,
  ) {}

  /** Calls `work` with the id for a launch. Its keeper is running already, or starts while `work` gets ready. */
  async withLaunchId<Value>(work: (launchId: string) => Promise<Value>): Promise<Value> {
    const [launchId = this.add()] = [...this.spares].find(([, { isClaimed }]) => !isClaimed) ?? [];
    if (launchId === undefined) return work(randomUUID());
    this.spares.get(launchId)!.isClaimed = true;
    try {
      return await work(launchId);
    } finally {
      // A launch that was refused has left its id in the records, so the keeper is not used again.
      void this.drop(launchId);
    }
  }

  /** Gives the keeper for a launch, and has another started for a later one. */
  async take({ runId, directory, sockets }: LaunchRecord): Promise<KeeperLink> {
    const spare = this.spares.get(basename(directory));
    this.spares.delete(basename(directory));
    spare?.expiry.cancel();
    const link = await spare?.link;
    if (spare) void this.replaceAfter(runId);
    return link?.isClosed === false ? link : this.keepers.spawn(sockets.control);
  }

  async stop(): Promise<void> {
    await Promise.all([...this.spares.keys()].map((launchId) => this.drop(launchId)));
  }

  private async replaceAfter(runId: string): Promise<void> {
    await this.watcher.until(runId, () => this.records.runs.find(runId)?.state !== 'starting', {});
    this.clock.after(REPLACE_MS, () => this.add()).unref();
  }

  private add(): string | undefined {
    if (!this.keepers.canStartEarly || this.jobs.isStopping || this.spares.size >= MOST_SPARES) return undefined;
    const launchId = randomUUID();
    const link = this.keepers
      .spawn(keeperSockets(this.paths, launchId).control)
      // One that does not answer is kept too, or a second keeper would be started on its socket.
      .then(async (started) => (await started.call('hello').catch(() => undefined), started))
      // The launch tries again, and reports the cause.
      .catch(() => undefined);
    const expiry = this.clock.after(KEEP_MS, () => !this.spares.get(launchId)?.isClaimed && void this.drop(launchId));
    expiry.unref();
    this.spares.set(launchId, { link, expiry, isClaimed: false });
    return launchId;
  }

  private async drop(launchId: string): Promise<void> {
    const spare = this.spares.get(launchId);
    this.spares.delete(launchId);
    spare?.expiry.cancel();
    const link = await spare?.link;
    const { keeper } = (await link?.call('hello').catch(() => undefined)) ?? {};
    link?.close();
    if (keeper) await this.clock.until(() => !isRunning(keeper), { timeoutMs: EXIT_MS, everyMs: POLL_MS });
  }
}
