import { randomUUID } from 'node:crypto';
import type { Params, Report, Result, Run } from '@crewd/protocol';
import { singleton } from 'tsyringe';
import { Journal } from '../journal/journal.js';
import { placeOf, Records } from '../journal/records.js';
import { Redactor } from '../journal/redactor.js';
import type { Methods, Router } from '../rpc/router.js';
import { requireWorkerText } from '../runs/prompts.js';
import { RunEditors } from '../runs/run-editor.js';
import { Turns } from '../system/turns.js';
import { RunTrees } from '../workspaces/run-trees.js';

/** What workers say of their own work, each bound to the files and the brief that it speaks of. */
@singleton()
export class Reports implements Methods {
  /** Two at once would each move the run's ref, and one tree would be left unkept. */
  private readonly keeping = new Turns(1);

  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly editors: RunEditors,
    private readonly trees: RunTrees,
  ) {}

  register(router: Router): void {
    router.add('report/list', 'read', ({ runId, taskId, ...page }) => {
      const filter = { 'run_id = ?': runId, 'task_id = ?': taskId };
      const { items, nextCursor } = this.records.reports.page(filter, { ...page, newestFirst: true });
      return { reports: items, nextCursor };
    });
  }

  async file(run: Run, params: Params<'coordination/report'>): Promise<Result<'coordination/report'>> {
    const { summary, checks = [], nextAction } = params;
    requireWorkerText(summary, '$.summary');
    const tree = await this.trees.current(run);
    if (tree !== null) await this.keeping.take(() => this.trees.keep(run.runId, tree));
    return this.editors.commit(run.runId, (editor) => {
      const { runId, taskId, leaseId = null, adoptedBriefRevision: briefRevision } = editor.requireOpen();
      const verdict = this.records.verifications.last({ 'place = ?': placeOf(run), 'tree = ?': tree ?? '' });
      const report: Report = {
        reportId: randomUUID(),
        runId,
        taskId,
        leaseId,
        createdAt: new Date().toISOString(),
        summary: this.redactor.text(summary),
        checks: checks.map(({ name, outcome }) => ({ name: this.redactor.detail(name), outcome })),
        nextAction: nextAction ? this.redactor.detail(nextAction) : null,
        briefRevision,
        tree,
        settledBy: verdict?.state === 'passed' ? 'verification' : null,
      };
      editor.append({ type: 'reportFiled', payload: { report } });
      return { reportId: report.reportId, briefRevision, tree, sequence: this.journal.lastSequence };
    });
  }
}
