import { isFinal } from '@crewd/protocol';
import type { CrewEvent } from '@crewd/protocol';
import type { Service } from '../../core/feature.js';
import { Hooks } from '../../core/hooks.js';
import type { RemoteWorker } from '../../core/hooks.js';
import { Jobs } from '../../core/jobs.js';
import { Journal } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import { RunWatcher } from '../../core/runs/run-watcher.js';
import { service } from '../../system/injection.js';
import { RemoteCleanup } from './cleanup.js';
import { Follower, FollowerServices } from './follower.js';
import type { PendingStart } from './follower.js';
import { Links } from './links.js';
import { RemoteTerminals } from './remote-terminals.js';
import { REMOTE_RUNS } from './tables.js';

/** How long a command waits for a worker to be gone. A link that has fallen silent takes longer to be found out. */
const STOP_MS = 5_000;

/** The events here that a run's machine must be told of. */
function isNews({ type, payload }: CrewEvent): boolean {
  return (
    (type === 'runEvent' && isFinal(payload.state)) || (type === 'messageEvent' && payload.kind === 'messageRecorded')
  );
}

/** Has a follower for each run that a machine may still have, and stands in for its worker towards core. */
@service()
export class Followers implements Service {
  private readonly table = this.records.table(REMOTE_RUNS);
  private readonly following = new Map<string, { follower: Follower; releaseHold: (() => void) | undefined }>();

  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly services: FollowerServices,
    private readonly links: Links,
    private readonly terminals: RemoteTerminals,
    private readonly cleanup: RemoteCleanup,
    private readonly watcher: RunWatcher,
    private readonly hooks: Hooks,
    private readonly jobs: Jobs,
  ) {}

  register(): void {
    this.hooks.add({
      remoteWorker: (runId) => this.workerOf(runId),
      remoteLiveCount: () => [...this.following.keys()].filter((runId) => this.isLive(runId)).length,
      runsInUse: () => [...this.following.keys()],
    });
  }

  async start(): Promise<void> {
    this.journal.onCommit((envelopes) => {
      for (const { runId, event } of this.following.size > 0 ? envelopes : []) {
        if (event.type === 'briefRevised') this.wake();
        else if (isNews(event)) void this.of(runId!)?.catchUp();
      }
    });
    this.links.on('change', (machine) => this.wake(machine));
    for (const remote of this.table.all({ isOver: false })) {
      await this.terminals.follow(remote);
      this.follow(remote.runId);
    }
  }

  /** The links are closed by now, so no pass takes long. The workers go on. */
  async drain(): Promise<void> {
    await Promise.all([...this.following.values()].map(({ follower }) => follower.catchUp()));
  }

  of(runId: string): Follower | undefined {
    return this.following.get(runId)?.follower;
  }

  follow(runId: string, start?: PendingStart): Follower {
    // A run that was queued again may still have the follower of its first start.
    this.following.get(runId)?.releaseHold?.();
    const follower = new Follower(
      runId,
      this.table.get(runId).machine,
      this.services,
      () => this.afterPass(runId),
      start,
    );
    this.following.set(runId, { follower, releaseHold: this.jobs.hold() });
    void follower.catchUp();
    return follower;
  }

  private wake(machine?: string): void {
    for (const { follower } of this.following.values())
      if (follower.machine === (machine ?? follower.machine)) void follower.catchUp();
  }

  private afterPass(runId: string): void {
    const [entry, remote] = [this.following.get(runId), this.table.find(runId)];
    if (!entry || !remote || this.jobs.isStopping) return;
    void this.terminals.follow(remote);
    // A machine that never comes back must not keep the daemon alive for a run that has ended.
    if (remote.isOver || isFinal(this.records.runs.get(runId).state)) {
      entry.releaseHold?.();
      entry.releaseHold = undefined;
    }
    if (remote.isOver) this.following.delete(runId);
    this.watcher.wake(runId);
    if (!remote.isOver) return;
    this.cleanup.request();
    // A later run in its workspace may have waited for this.
    for (const { follower } of this.following.values())
      if (follower.start && !follower.start.isAnswered) void follower.catchUp();
  }

  /** An ended run does not count, or a machine that never comes back would keep the daemon in use. */
  private isLive(runId: string): boolean {
    return this.workerOf(runId)?.isLive === true && !isFinal(this.records.runs.get(runId).state);
  }

  private workerOf(runId: string): RemoteWorker | undefined {
    const remote = this.table.find(runId);
    if (!remote || this.records.runs.get(runId).state === 'queued') return undefined;
    const { capabilities, attachSocket, machine } = remote;
    return {
      isLive: attachSocket !== null,
      effective: capabilities
        ? { adapter: this.records.runs.get(runId).adapter, capabilities, disprovedBy: {} }
        : undefined,
      attachSocket: attachSocket === null ? undefined : this.terminals.socketOf(runId),
      post: async ({ messageId, text }, callerEnv, record) => {
        const texts = this.of(runId)?.texts.set(messageId, text);
        if (callerEnv) this.links.connectNow(machine, callerEnv).catch(() => undefined);
        if (callerEnv && attachSocket === null) this.terminals.wantPane(runId, callerEnv);
        await record().catch((error: unknown) => {
          texts?.delete(messageId);
          throw error;
        });
      },
      stop: async () => {
        const isDone = (): boolean => !this.of(runId) || this.of(runId)!.problem !== undefined;
        await this.jobs.cancellable(`remote-stop:${runId}`, (signal) =>
          this.watcher.until(runId, isDone, { signal, timeoutMs: STOP_MS }),
        );
      },
    };
  }
}
