import { isDeepStrictEqual } from 'node:util';
import { LOCAL } from '@crewd/protocol';
import type { Envelope, QueuedRun } from '@crewd/protocol';
import type { Service, ShutdownRequest } from '../../core/feature.js';
import { Hooks } from '../../core/hooks.js';
import { isTransient, Jobs, STOPPED } from '../../core/jobs.js';
import { Journal } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import { Redactor } from '../../core/journal/redactor.js';
import { Admission } from '../../core/runs/admission.js';
import { CallerEnvironments } from '../../core/runs/environments.js';
import { RunEditors } from '../../core/runs/run-editor.js';
import { WorkerStarter } from '../../core/runs/worker-starter.js';
import { Workers } from '../../core/runs/workers.js';
import { LaunchPlanner } from '../../core/sessions/launch-planner.js';
import { service } from '../../system/injection.js';
import { withRemedy } from '../../system/remedies.js';
import { Notifier } from '../inbox/index.js';
import { MachineCapacity } from '../machines/index.js';
import { Predecessors } from './predecessors.js';
import { QueuedPrompts } from './queued-prompts.js';
import { describeOutages, RANK } from './schedule.js';
import { Scheduler } from './scheduler.js';
import type { Conditions, Startable, WorkSource } from './scheduler.js';
import { QUEUED_RUNS } from './tables.js';

export const FOR_A_PLACE = 'it waits for a free place';
const NOTHING: ReadonlySet<string> = new Set();

/** Why work is held that has lost its caller's environment. */
export function describeHold(isStopped: boolean): string {
  return `${isStopped ? STOPPED : 'the daemon died'}, and your environment is never stored`;
}

/** Starts queued runs when their turn comes, and keeps on each why it waits. */
@service()
export class RunQueue implements Service, WorkSource {
  private releaseHold: (() => void) | undefined;
  private wasHeld: boolean = false;

  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly editors: RunEditors,
    private readonly workers: Workers,
    private readonly planner: LaunchPlanner,
    private readonly admission: Admission,
    private readonly starter: WorkerStarter,
    private readonly environments: CallerEnvironments,
    private readonly prompts: QueuedPrompts,
    private readonly predecessors: Predecessors,
    private readonly scheduler: Scheduler,
    private readonly capacity: MachineCapacity,
    private readonly notifier: Notifier,
    private readonly hooks: Hooks,
    private readonly jobs: Jobs,
  ) {}

  register(): void {
    this.scheduler.add(this);
    this.hooks.add({
      // Whether a machine has started a run is learnt only once the daemon is running again.
      keepsQueued: (runId) =>
        (!this.scheduler.isRunning || this.records.runs.get(runId).machine !== undefined) &&
        this.find(runId)?.hasLeft === false,
      runsInUse: () =>
        this.all().flatMap(({ runId, afterRunIds, fromRunId }) =>
          [afterRunIds, fromRunId ?? [], this.records.runs.get(runId).priorRunId ?? []].flat(),
        ),
    });
    this.journal.onCommit((envelopes) => envelopes.forEach((envelope) => this.follow(envelope)));
  }

  async start(): Promise<void> {
    const all = this.all();
    this.prompts.keepOnly(all.map(({ runId }) => runId));
    this.wasHeld = all.some(({ isHeld }) => isHeld);
    await this.scheduler.refresh();
  }

  async stop({ successor }: ShutdownRequest): Promise<void> {
    await this.scheduler.refresh();
    if (successor) return;
    const held = { isStopped: true, isHeld: true, reason: this.redactor.detail(describeHold(true)) };
    await Promise.allSettled(this.all().map(({ runId }) => this.amend(runId, held)));
  }

  find(runId: string): QueuedRun | undefined {
    return this.records.table(QUEUED_RUNS).find(runId);
  }

  all(): QueuedRun[] {
    return this.records.table(QUEUED_RUNS).all({ hasLeft: false });
  }

  amend(runId: string, changes: Partial<QueuedRun>): Promise<void> {
    return this.editors.commit(runId, (editor) => {
      const stored = this.find(runId)!;
      const queued = { ...stored, ...changes };
      if (!stored.hasLeft && !isDeepStrictEqual(queued, stored))
        editor.append({ type: 'queueEvent', payload: { queued } });
    });
  }

  hasWork(): boolean {
    return this.releaseHold !== undefined || this.records.table(QUEUED_RUNS).last({ hasLeft: false }) !== undefined;
  }

  async update(conditions: Conditions): Promise<void> {
    const all = this.all();
    const release = this.releaseHold;
    this.releaseHold = all.some(({ runId }) => this.envOf(runId)) ? this.jobs.hold() : undefined;
    release?.();
    await Promise.all(all.map((queued) => this.explain(queued, conditions)));
  }

  waiting(): Startable[] {
    return this.all().flatMap((queued): Startable[] => {
      const { runId, afterRunIds, resumedAt: askedAt } = queued;
      const { state, adapter, machine = LOCAL, createdAt: since } = this.records.runs.get(runId);
      const progress = state === 'queued' && this.envOf(runId) && this.predecessors.progressOf(afterRunIds);
      if (!progress || progress.state !== 'landed') return [];
      const start: Startable['start'] = () => ({ runId, started: this.begin(queued, progress.branch) });
      const order = { rank: RANK.run, since, chain: 0, after: [], done: NOTHING };
      return [{ key: runId, ...order, adapters: [adapter], machines: [machine], askedAt, start }];
    });
  }

  /** Stops the worker of a run that came from the queue and has answered. A message resumes it. */
  freeSession(): Promise<void> {
    return this.starter.freeSession((runId) => this.find(runId) !== undefined);
  }

  private envOf(runId: string): Record<string, string> | undefined {
    return this.environments.byJob.get(`run:${runId}`);
  }

  /** Forgets what a run that has left was kept with, and tells of the first run that is held. */
  private follow(envelope: Envelope): void {
    const { event, runId } = envelope;
    if (event.type === 'runEvent' && this.find(runId!)?.hasLeft) {
      this.environments.byJob.delete(`run:${runId}`);
      this.prompts.remove(runId!);
    }
    if (event.type !== 'queueEvent' || event.payload.queued.isHeld === this.wasHeld) return;
    this.wasHeld = this.all().some(({ isHeld }) => isHeld);
    if (event.payload.queued.isHeld) this.notifier.post({ event: 'attention', attention: 'queue' }, envelope);
  }

  /** Journals why a run waits, if that has changed. Fails a run that waits for work which will not land. */
  private async explain(queued: QueuedRun, { outages, problem }: Conditions): Promise<void> {
    const { runId, afterRunIds, isStopped, resumedAt: askedAt } = queued;
    const run = this.records.runs.get(runId);
    if (run.state !== 'queued') return;
    const progress = this.predecessors.progressOf(afterRunIds);
    if (progress.state === 'lost') return this.fail(runId, progress.reason);
    const quota =
      progress.state === 'landed' ? describeOutages({ adapters: [run.adapter], askedAt }, outages) : undefined;
    const hold = this.envOf(runId) ? undefined : describeHold(isStopped);
    const why =
      hold ??
      problem ??
      (progress.state === 'waiting' ? progress.reason : quota?.reason) ??
      this.capacity.describeLack([run.machine ?? LOCAL], [run.adapter]) ??
      FOR_A_PLACE;
    const [reason, isHeld] = [this.redactor.detail(why), hold !== undefined || quota?.hasEnd === false];
    if (reason === run.reason && isHeld === queued.isHeld) return;
    // The record may be unchanged while the run lacks its reason, as when a start was put back.
    await this.editors.commit(runId, (editor) => {
      const stored = this.find(runId)!;
      if (!stored.hasLeft) editor.append({ type: 'queueEvent', payload: { queued: { ...stored, reason, isHeld } } });
    });
  }

  private async begin(queued: QueuedRun, branch: string | undefined): Promise<void> {
    const { runId } = queued;
    const context = this.planner.contextFor(this.envOf(runId));
    try {
      const profile = this.workers.profileOf(this.records.runs.get(runId).workerId);
      await this.admission.startQueued(
        runId,
        { ...queued, branch, profile, prompt: this.prompts.read(runId) },
        context,
      );
    } catch (error) {
      if (isTransient(error) || !this.scheduler.isRunning) throw error;
      await this.fail(runId, withRemedy(error));
    }
  }

  private fail(runId: string, reason: string): Promise<void> {
    return this.editors.commit(runId, (editor) => {
      if (editor.run.state === 'queued') editor.end('failed', reason);
    });
  }
}
