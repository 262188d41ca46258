import { randomUUID } from 'node:crypto';
import { ACTIONS } from '@crewd/protocol';
import type { Config, Params, Report, Result, Run } from '@crewd/protocol';
import type { InboxEntry, Service } from '../../core/feature.js';
import { Hooks } from '../../core/hooks.js';
import { Journal } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import { Redactor } from '../../core/journal/redactor.js';
import type { Router } from '../../core/rpc/router.js';
import { RunEditors } from '../../core/runs/run-editor.js';
import { requireWorkerText } from '../../core/runs/text-limits.js';
import { Clock } from '../../system/clock.js';
import { Semaphore } from '../../system/concurrency.js';
import { service } from '../../system/injection.js';
import { RunTrees } from './run-trees.js';
import { latestVerification, REPORTS, VERIFICATIONS, workspaceKey } from './tables.js';

function inboxEntryOf(records: Records, report: Report, config: Config | undefined): InboxEntry {
  const { reportId, runId, tree, summary, createdAt } = report;
  const latest = latestVerification(records, workspaceKey(report));
  const tried = latest && (latest.tree === tree || latest.startedAt > createdAt) ? latest : undefined;
  // A pass must be stale here, or it would have settled the report.
  const verdict = tried ? `verification ${tried.state}${tried.state === 'passed' ? ', but stale' : ''}` : 'unverified';
  const canVerify = tree !== null && config?.verify.command !== null;
  const actions = [...(canVerify ? [ACTIONS.verify(runId, tried !== undefined)] : []), ACTIONS.dismiss(reportId)];
  return {
    id: reportId,
    kind: 'report',
    runId,
    since: createdAt,
    detail: `${verdict}; it claims: ${summary}`,
    actions,
  };
}

/** The reports that nothing has settled. */
export function reportEntries(records: Records, config?: Config): InboxEntry[] {
  return records
    .table(REPORTS)
    .all({ pending: true })
    .map((report) => inboxEntryOf(records, report, config));
}

/** What workers say of their own work, each bound to the files and the brief that it speaks of. */
@service()
export class Reports implements Service {
  /** Trees are kept one at a time. Two updates of a run's ref at once would leave one tree unreferenced. */
  private readonly keeping = new Semaphore(1);

  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly editors: RunEditors,
    private readonly trees: RunTrees,
    private readonly clock: Clock,
    private readonly hooks: Hooks,
  ) {}

  register(router: Router): void {
    this.hooks.add({
      runsDeleting: (runIds) => {
        const reporters = runIds.filter((runId) => this.records.table(REPORTS).last({ runId }));
        return () => this.trees.forget(reporters);
      },
    });
    router.add('report/list', 'read', ({ runId, taskId, ...page }) => {
      const filter = { runId, taskId };
      const { items, nextCursor } = this.records.table(REPORTS).page(filter, { ...page, newestFirst: true });
      return { reports: items, nextCursor };
    });
  }

  async file(run: Run, params: Params<'coordination/report'>): Promise<Result<'coordination/report'>> {
    const { summary, checks = [], nextAction } = params;
    requireWorkerText(summary, '$.summary');
    const tree = await this.trees.current(run);
    if (tree !== null) await this.keeping.run(() => this.trees.keep(run.runId, tree));
    return this.editors.commit(run.runId, (editor) => {
      const { runId, taskId, leaseId = null, adoptedBriefRevision: briefRevision } = editor.requireOpen();
      const verdict = this.records.table(VERIFICATIONS).last({ workspace: workspaceKey(run), tree: tree ?? '' });
      const report: Report = {
        reportId: randomUUID(),
        runId,
        taskId,
        leaseId,
        createdAt: this.clock.timestamp(),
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
