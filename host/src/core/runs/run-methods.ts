import { isFinal } from '@crewd/protocol';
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
   * Ends a run, and then stops its worker. The ending is journaled first, so that a crash between the two cannot undo
   * it.
   */
  async end(runId: string, state: FinalState, reason: string, actor: Actor): Promise<Result<'run/finish'>> {
    const wasStarting = state === 'cancelled' && this.records.runs.get(runId).state === 'starting';
    if (wasStarting) {
      // Cancels the start first. It holds the run's lock until the workspace is ready, which may take minutes.
      await this.tasks.claimRun(runId, actor);
      this.jobs.cancel(`run:${runId}`);
    }
    return this.jobs.exclusively(`run:${runId}`, async () => {
      await this.editors.commit(runId, (editor) => {
        this.tasks.claim(editor.change, editor.run.taskId, actor);
        if (!wasStarting || editor.run.state !== 'cancelled') editor.end(state, reason);
        editor.closeQuestions();
      });
      await this.supervisor.sessionOf(runId)?.stop();
      return { runId, state, sequence: this.journal.lastSequence };
    });
  }

  async cancel(runId: string, withSubtree: boolean, actor: Actor): Promise<Result<'run/cancel'>> {
    const { workerId, state } = this.records.runs.get(runId);
    const openBelow = (): Run[] =>
      this.records.openRuns().filter((run) => this.lineage.ancestorsOf(run.workerId).has(workerId));
    // Child runs can outlive their parent, and must still be cancellable through it.
    const isOnlyBelow = withSubtree && isFinal(state) && openBelow().length > 0;
    if (!isOnlyBelow) await this.end(runId, 'cancelled', `cancelled by the ${actor.role}`, actor);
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
      await this.tasks.claimRun(runId, actor);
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
      attachSocket: this.supervisor.sessionOf(runId)?.launch.sockets.attach ?? null,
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
