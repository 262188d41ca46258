import { RpcError } from '@crewd/protocol';
import type { Params, Result, Run, Verification } from '@crewd/protocol';
import { requireUnquarantined, requireUnquarantinedLease } from '../../core/approvals/quarantine.js';
import type { Service } from '../../core/feature.js';
import { Jobs } from '../../core/jobs.js';
import { Journal } from '../../core/journal/journal.js';
import { Log } from '../../core/journal/log.js';
import { Records } from '../../core/journal/records.js';
import type { Actor, Caller } from '../../core/rpc/actor.js';
import type { Router } from '../../core/rpc/router.js';
import { RunEditors } from '../../core/runs/run-editor.js';
import { RunWatcher } from '../../core/runs/run-watcher.js';
import { Tasks } from '../../core/runs/tasks.js';
import { LaunchPlanner } from '../../core/sessions/launch-planner.js';
import type { LaunchContext } from '../../core/sessions/launch-planner.js';
import { Checkouts } from '../../core/workspaces/checkouts.js';
import { service } from '../../system/injection.js';
import { Checks, verifyCommandOf } from './checks.js';
import { RunTrees } from './run-trees.js';
import { latestReport, VERIFICATIONS, workspaceKey } from './tables.js';

type Verify = Params<'workspace/verify'>;

/**
 * Runs `verify.command` on a run's work. A verification goes on if its caller leaves, and is journaled before its
 * checkout is made.
 */
@service()
export class Verifier implements Service {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly editors: RunEditors,
    private readonly watcher: RunWatcher,
    private readonly tasks: Tasks,
    private readonly planner: LaunchPlanner,
    private readonly checkouts: Checkouts,
    private readonly trees: RunTrees,
    private readonly log: Log,
    private readonly jobs: Jobs,
    private readonly checks: Checks,
  ) {}

  register(router: Router): void {
    router.add(
      'workspace/verify',
      'lead',
      (params, caller) => this.verify(params, caller),
      (params) => params?.verificationId !== undefined,
    );
    router.add('verification/list', 'read', async ({ runId, ...page }) => {
      const run = this.records.runs.get(runId);
      const filter = { workspace: workspaceKey(run) };
      const { items, nextCursor } = this.records.table(VERIFICATIONS).page(filter, { ...page, newestFirst: true });
      return { verifications: await this.withStaleness(run, items), nextCursor };
    });
  }

  async withStaleness(run: Run, verifications: Verification[]): Promise<Result<'verification/list'>['verifications']> {
    const current = verifications.length > 0 ? await this.trees.current(run).catch(() => null) : null;
    return verifications.map((each) => ({ ...each, stale: current === null ? null : current !== each.tree }));
  }

  private async verify(params: Verify, caller: Caller): Promise<Result<'workspace/verify'>> {
    const run = this.records.runs.get(params.runId);
    const id = params.verificationId ?? (await this.begin(run, params, caller));
    const stored = (): Verification => this.records.table(VERIFICATIONS).get(id);
    if (workspaceKey(stored()) !== workspaceKey(run)) {
      throw new RpcError('params_conflict', `verification ${id} is of run ${stored().runId}`, 'Pass that runId.');
    }
    const limits = { timeoutMs: params.timeoutMs, signal: caller.gone };
    await this.watcher.until(stored().runId, () => stored().state !== 'running', limits);
    const [verification] = await this.withStaleness(run, [stored()]);
    return { ...verification!, sequence: this.journal.lastSequence };
  }

  private async begin(run: Run, { current, callerEnv }: Verify, actor: Actor): Promise<string> {
    const context = this.planner.contextFor(callerEnv);
    const command = verifyCommandOf(context.settings);
    if (command === null) {
      const remedy = 'Set it in crew.json, as in "verify": { "command": "npm test" }.';
      throw new RpcError('not_configured', 'no verify.command is set', [remedy, ...context.warnings].join('\n'));
    }
    if (run.leaseId === undefined) requireUnquarantined(this.records, run.runId);
    else requireUnquarantinedLease(this.records, run.leaseId);
    const report = latestReport(this.records, workspaceKey(run));
    const tree = (current ? null : report?.tree) ?? (await this.currentTree(run));
    const planned: Verification = {
      ...this.checks.draft(run, tree, command),
      leaseId: run.leaseId ?? null,
      reportId: report?.tree === tree ? report.reportId : null,
    };
    const { verificationId } = await this.journalStart(planned, actor);
    if (verificationId === planned.verificationId) {
      this.jobs
        .exclusively(`verification:${verificationId}`, () => this.execute(planned, run, context))
        .catch((error: unknown) => this.log.failure('verification_failed', error));
    }
    return verificationId;
  }

  private async currentTree(run: Run): Promise<string> {
    const tree = run.workspacePath === undefined ? null : await this.trees.current(run);
    if (tree !== null) return tree;
    const cause = `run ${run.runId} has no files to verify: it has no workspace, or that is no git repository`;
    throw new RpcError('no_workspace', cause, 'Outside a repository, start the run with `--workspace copy`.');
  }

  /** Journals a verification's start. If the same verification is already running, gives that one instead. */
  private journalStart(verification: Verification, actor: Actor): Promise<Verification> {
    const { runId, taskId, tree, commandHash } = verification;
    return this.editors.commit(runId, (editor) => {
      this.tasks.claim(editor.change, taskId, actor);
      const running = this.records
        .table(VERIFICATIONS)
        .last({ workspace: workspaceKey(verification), state: 'running' });
      if (running?.tree === tree && running.commandHash === commandHash) return running;
      if (running) {
        const cause = `verification ${running.verificationId} of that workspace is still running`;
        throw new RpcError('too_many_pending', cause, 'Wait for it to end.');
      }
      editor.append({ type: 'verificationEvent', payload: { kind: 'verificationStarted', verification } });
      return verification;
    });
  }

  private execute(verification: Verification, { leaseId }: Run, context: LaunchContext): Promise<Verification> {
    const { main } = this.checkouts;
    const commit = async (): Promise<string> => {
      // Gives the tree a parent, so that a command which asks git sees some history.
      const parent =
        (leaseId && this.records.leases.get(leaseId).baseRevision) || (await main.head().catch(() => null));
      return main.commitTree(verification.tree, [parent], 'The files that Crew verifies');
    };
    return this.jobs.cancellable(`verification:${verification.verificationId}`, (signal) =>
      this.checks.execute(verification, commit, context, signal),
    );
  }
}
