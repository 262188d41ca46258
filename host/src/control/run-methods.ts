import { isFinal } from '@crewd/protocol';
import type { FinalState, Result, Run } from '@crewd/protocol';
import { singleton } from 'tsyringe';
import { Lineage } from '../coordination/lineage.js';
import { Journal } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import { idStartsWith } from '../journal/table.js';
import type { Caller } from '../rpc/caller.js';
import type { Methods, Router } from '../rpc/router.js';
import { RunEditors } from '../runs/run-editor.js';
import { Supervisor } from '../supervision/supervisor.js';
import { Tasks } from '../tasks/tasks.js';
import { Preparation } from '../workspaces/preparation.js';

/** Reading runs and ending them. */
@singleton()
export class RunMethods implements Methods {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly editors: RunEditors,
    private readonly tasks: Tasks,
    private readonly lineage: Lineage,
    private readonly supervisor: Supervisor,
    private readonly preparation: Preparation,
  ) {}

  register(router: Router): void {
    router.add('run/get', 'read', ({ runId }) => ({
      ...this.records.runs.get(runId),
      attachSocket: this.supervisor.sessionOf(runId)?.worker.record.sockets.attach ?? null,
    }));
    router.add('run/list', 'read', ({ taskId, idPrefix, ended, ...page }) => {
      const { items, nextCursor } = this.records.runs.page(
        { 'task_id = ?': taskId, 'ended = ?': ended, ...idStartsWith(idPrefix) },
        page,
      );
      return { runs: items, nextCursor };
    });
    router.add('run/finish', 'lead', ({ runId, outcome = 'succeeded' }, caller) =>
      this.end(runId, outcome, `finished by the ${caller.role}`, caller),
    );
    router.add('run/cancel', 'lead', ({ runId, scope }, caller) =>
      scope === 'turn' ? this.interrupt(runId, caller) : this.cancel(runId, scope === 'subtree', caller),
    );
  }

  /** The decision is durable before the worker is touched, so a crash between the two cannot undo it. */
  async end(runId: string, state: FinalState, reason: string, caller: Caller): Promise<Result<'run/finish'>> {
    const wasStarting = state === 'cancelled' && this.records.runs.get(runId).state === 'starting';
    if (wasStarting) {
      // Its start holds the run until its workspace is ready, which may take minutes.
      await this.editors.commit(runId, (editor) => this.tasks.claim(editor.change, editor.run.taskId, caller));
      this.preparation.cancel(runId);
    }
    return this.supervisor.exclusively(runId, async () => {
      await this.editors.commit(runId, (editor) => {
        this.tasks.claim(editor.change, editor.run.taskId, caller);
        if (!wasStarting || editor.run.state !== 'cancelled') editor.end(state, reason);
        editor.closeQuestions();
      });
      await this.supervisor.sessionOf(runId)?.stop();
      return { runId, state, sequence: this.journal.lastSequence };
    });
  }

  private async cancel(runId: string, withSubtree: boolean, caller: Caller): Promise<Result<'run/cancel'>> {
    const { workerId, state } = this.records.runs.get(runId);
    const openBelow = (): Run[] =>
      this.records.runs
        .all({ 'ended = ?': false })
        .filter((run) => this.lineage.ancestorsOf(run.workerId).has(workerId));
    // Children can outlive their parent, and must still be cancellable through it.
    const isOnlyBelow = withSubtree && isFinal(state) && openBelow().length > 0;
    if (!isOnlyBelow) await this.end(runId, 'cancelled', `cancelled by the ${caller.role}`, caller);
    await Promise.all(
      (withSubtree ? openBelow() : []).map(({ runId: childId }) =>
        this.end(childId, 'cancelled', `cancelled with run ${runId}`, caller).catch((error: unknown) => {
          if (!isFinal(this.records.runs.get(childId).state)) throw error;
        }),
      ),
    );
    return { runId, state: this.records.runs.get(runId).state, sequence: this.journal.lastSequence };
  }

  private async interrupt(runId: string, caller: Caller): Promise<Result<'run/cancel'>> {
    const session = await this.supervisor.exclusively(runId, async () => {
      await this.editors.commit(runId, (editor) => this.tasks.claim(editor.change, editor.run.taskId, caller));
      return this.supervisor.sessionOf(runId);
    });
    await session?.interruptTurn();
    return { runId, state: this.records.runs.get(runId).state, sequence: this.journal.lastSequence };
  }
}
