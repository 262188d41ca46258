import { describeOutcome, isFinal, LIMITS, RpcError } from '@crewd/protocol';
import type { FinalState, Result, Run } from '@crewd/protocol';
import { service } from '../../system/injection.js';
import type { Service } from '../feature.js';
import { Jobs } from '../jobs.js';
import { Journal } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import type { Actor } from '../rpc/actor.js';
import type { Router } from '../rpc/router.js';
import { Supervisor } from '../sessions/supervisor.js';
import { RunEditors } from './run-editor.js';
import { Tasks } from './tasks.js';
import { Lineage } from './workers.js';
import type { RunEditor } from './run-editor.js';
import { shortId } from '../../system/text.js';
import { isUndelivered } from '../messages/delivery.js';

/** Ends runs, and interrupts their turns. */
@service()
export class RunEndings {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly editors: RunEditors,
    private readonly tasks: Tasks,
    private readonly lineage: Lineage,
    private readonly supervisor: Supervisor,
    private readonly jobs: Jobs,
  ) {}

  /**
   * Ends a run, and then stops its worker. The ending is journaled first, and without the run's lock, which a start holds
   * for as long as it takes. From then on no prompt is sent, whatever step the start is at, and no crash can undo it.
   * Nothing is done unless `isDue` holds in that change.
   */
  async end(
    runId: string,
    state: FinalState,
    reason: string,
    actor: Actor,
    isDue: (run: Run) => boolean = () => true,
  ): Promise<Result<'run/finish'>> {
    const hasEnded = await this.editors.commit(runId, (editor) => {
      if (!isDue(editor.run)) return false;
      this.tasks.claim(editor.change, editor.run.taskId, actor);
      editor.end(state, state === 'failed' ? (this.causeOfFailure(editor) ?? reason) : reason);
      editor.closeQuestions();
      return true;
    });
    if (!hasEnded) return { runId, state: this.records.runs.get(runId).state, sequence: this.journal.lastSequence };
    this.jobs.cancel(`run:${runId}`, reason);
    await this.jobs
      .exclusively(`run:${runId}`, () => this.supervisor.stopWorker(runId))
      .catch((error: unknown) => {
        // The run has ended all the same. This daemon stops its worker as it exits, or the next one does.
        if (!(error instanceof RpcError && error.data.code === 'daemon_stopping')) throw error;
      });
    return { runId, state, sequence: this.journal.lastSequence };
  }

  /** Says what went wrong with the run's last message or turn, if anything did, and how to go on. */
  private causeOfFailure({ run, lastTurn }: RunEditor): string | undefined {
    const message = this.records.messages.last({ runId: run.runId, sender: 'leader' });
    const { outcome = null } = lastTurn ?? {};
    const ofTurn = outcome === null || outcome === 'normal' ? null : describeOutcome({ ...lastTurn!, outcome });
    const cause = isUndelivered(message?.deliveryState) ? message!.reason : ofTurn;
    if (cause === null || run.vendorSessionId === null) return cause ?? undefined;
    const next = `\`crewd run ${run.adapter} --continue ${shortId(run.runId)} TEXT\` goes on from there`;
    return `${cause.slice(0, LIMITS.detailChars / 2)}; ${next}`;
  }

  /** Cancels a start that has not stored its run yet. That start stores the run as cancelled, if it knows its terms. */
  private async cancelUnstored(runId: string, reason: string): Promise<boolean> {
    if (this.records.runs.find(runId) || !this.jobs.isRunning(`run:${runId}`)) return false;
    this.jobs.cancel(`run:${runId}`, reason);
    await this.jobs.untilFree(`run:${runId}`);
    return (this.records.runs.find(runId)?.state ?? 'cancelled') === 'cancelled';
  }

  async cancel(runId: string, withSubtree: boolean, actor: Actor): Promise<Result<'run/cancel'>> {
    const reason = `cancelled by the ${actor.role}`;
    if (await this.cancelUnstored(runId, reason))
      return { runId, state: 'cancelled', sequence: this.journal.lastSequence };
    const { workerId, state } = this.records.runs.get(runId);
    const openBelow = (): Run[] =>
      this.records.openRuns().filter((run) => this.lineage.ancestorsOf(run.workerId).has(workerId));
    // Child runs can outlive their parent, and must still be cancellable through it.
    const isOnlyBelow = withSubtree && isFinal(state) && openBelow().length > 0;
    if (!isOnlyBelow) await this.end(runId, 'cancelled', reason, actor);
    await Promise.all(
      (withSubtree ? openBelow() : []).map(({ runId: childId }) =>
        this.end(childId, 'cancelled', `cancelled with run ${runId}`, actor).catch((error: unknown) => {
          if (!isFinal(this.records.runs.get(childId).state)) throw error;
        }),
      ),
    );
    return { runId, state: this.records.runs.get(runId).state, sequence: this.journal.lastSequence };
  }

  async interrupt(runId: string, actor: Actor): Promise<Result<'run/cancel'>> {
    const session = await this.jobs.exclusively(`run:${runId}`, async () => {
      await this.editors.commit(runId, (editor) => this.tasks.claim(editor.change, editor.requireOpen().taskId, actor));
      return this.supervisor.sessionOf(runId);
    });
    await session?.interruptTurn();
    return { runId, state: this.records.runs.get(runId).state, sequence: this.journal.lastSequence };
  }
}

/** Reading runs and ending them. */
@service()
export class RunMethods implements Service {
  constructor(
    private readonly records: Records,
    private readonly supervisor: Supervisor,
    private readonly endings: RunEndings,
  ) {}

  register(router: Router): void {
    router.add('run/get', 'read', ({ runId }) => ({
      ...this.records.runs.get(runId),
      attachSocket: this.supervisor.attachSocketOf(runId) ?? null,
    }));
    router.add('run/list', 'read', ({ taskId, idPrefix, ended, ...page }) => {
      const { items, nextCursor } = this.records.runs.page({ taskId, ended, idPrefix }, page);
      return { runs: items, nextCursor };
    });
    router.add('run/finish', 'lead', ({ runId, outcome = 'succeeded' }, actor) =>
      this.endings.end(runId, outcome, `finished by the ${actor.role}`, actor),
    );
    router.add('run/cancel', 'lead', ({ runId, scope }, actor) =>
      scope === 'turn' ? this.endings.interrupt(runId, actor) : this.endings.cancel(runId, scope === 'subtree', actor),
    );
  }
}
