import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { LIMITS, RpcError } from '@crewd/protocol';
import type { Params, Redacted, Result, Run, Verification } from '@crewd/protocol';
import { singleton } from 'tsyringe';
import { Journal } from '../journal/journal.js';
import { Log } from '../journal/log.js';
import { placeOf, Records } from '../journal/records.js';
import { Redactor } from '../journal/redactor.js';
import { LaunchPlanner } from '../launching/launch-planner.js';
import type { LaunchContext } from '../launching/launch-planner.js';
import type { Caller } from '../rpc/caller.js';
import type { Methods, Router } from '../rpc/router.js';
import { requireUnquarantined, requireUnquarantinedLease } from '../runs/quarantine.js';
import { RunEditors } from '../runs/run-editor.js';
import { RunWatcher } from '../runs/run-watcher.js';
import { Supervisor } from '../supervision/supervisor.js';
import type { CommandResult } from '../system/commands.js';
import { hashJson } from '../system/hashes.js';
import { describeProcess, endTrees, lineageOf } from '../system/processes.js';
import { Turns } from '../system/turns.js';
import { Tasks } from '../tasks/tasks.js';
import { Checkouts } from '../workspaces/checkouts.js';
import { Preparation } from '../workspaces/preparation.js';
import { RunTrees } from '../workspaces/run-trees.js';
import { runTrial } from './trial.js';

type Verify = Params<'workspace/verify'>;

/** A test suite takes several cores. */
const TRIALS_AT_ONCE = 2;
const LEFTOVER_GRACE_MS = 1_000;
const INTERRUPTED: CommandResult = { failure: 'the daemon stopped before it ended', exitCode: null, output: '' };

/** Cut only after redacting, because half a secret matches no rule. */
function endOf(log: Redacted): Redacted {
  const most = LIMITS.verificationLogChars;
  return (log.length > most ? `[cut] …${log.slice(-most)}` : log) as Redacted;
}

/** Crew's own check of a run's work. It goes on if its caller leaves, and is journaled before its checkout is made. */
@singleton()
export class Verifier implements Methods {
  private readonly turns = new Turns(TRIALS_AT_ONCE);
  /** For each command of a running verification, its session, and the run whose code it runs. */
  private readonly sessions = new Map<number, string>();

  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly editors: RunEditors,
    private readonly watcher: RunWatcher,
    private readonly tasks: Tasks,
    private readonly planner: LaunchPlanner,
    private readonly supervisor: Supervisor,
    private readonly preparation: Preparation,
    private readonly checkouts: Checkouts,
    private readonly trees: RunTrees,
    private readonly log: Log,
  ) {}

  register(router: Router): void {
    router.add('workspace/verify', 'lead', (params, caller) => this.verify(params, caller));
    router.add('verification/list', 'read', async ({ runId, ...page }) => {
      const run = this.records.runs.get(runId);
      const filter = { 'place = ?': placeOf(run) };
      const { items, nextCursor } = this.records.verifications.page(filter, { ...page, newestFirst: true });
      return { verifications: await this.withStaleness(run, items), nextCursor };
    });
  }

  /** Those that a daemon died in the middle of. */
  async closeUnfinished(): Promise<void> {
    for (const verification of this.records.verifications.all({ 'state = ?': 'running' })) {
      await this.close(verification, INTERRUPTED);
    }
  }

  /** The run whose verification this process is part of, if any. */
  runAbove(pid: number): string | undefined {
    if (this.sessions.size === 0) return undefined;
    return Array.from(lineageOf(pid), ({ session }) => this.sessions.get(session)).find(Boolean);
  }

  async withStaleness(run: Run, verifications: Verification[]): Promise<Result<'verification/list'>['verifications']> {
    const current = verifications.length > 0 ? await this.trees.current(run).catch(() => null) : null;
    return verifications.map((each) => ({ ...each, stale: current === null ? null : current !== each.tree }));
  }

  private async verify(params: Verify, caller: Caller): Promise<Result<'workspace/verify'>> {
    const run = this.records.runs.get(params.runId);
    const id = params.verificationId ?? (await this.start(run, params, caller));
    const stored = (): Verification => this.records.verifications.get(id);
    if (placeOf(stored()) !== placeOf(run)) {
      throw new RpcError('invalid_params', `verification ${id} is of run ${stored().runId}`, 'Pass that runId.');
    }
    const limits = { timeoutMs: params.timeoutMs, signal: caller.gone };
    await this.watcher.until(stored().runId, () => stored().state !== 'running', limits);
    const [verification] = await this.withStaleness(run, [stored()]);
    return { ...verification!, sequence: this.journal.lastSequence };
  }

  private async start(run: Run, { current, callerEnv }: Verify, caller: Caller): Promise<string> {
    const context = this.planner.contextFor(callerEnv);
    const { command } = context.settings.config.verify;
    if (command === null) {
      const remedy = 'Set it in crew.json, as in "verify": { "command": "npm test" }.';
      throw new RpcError('invalid_params', 'no verify.command is set', [remedy, ...context.warnings].join('\n'));
    }
    if (run.leaseId === undefined) requireUnquarantined(this.records, run.runId);
    else requireUnquarantinedLease(this.records, run.leaseId);
    const report = this.records.reports.last({ 'place = ?': placeOf(run) });
    const tree = (current ? null : report?.tree) ?? (await this.currentTree(run));
    const planned: Verification = {
      verificationId: randomUUID(),
      runId: run.runId,
      taskId: run.taskId,
      leaseId: run.leaseId ?? null,
      reportId: report?.tree === tree ? report.reportId : null,
      tree,
      command: this.redactor.detail([command].flat().join(' ')),
      commandHash: hashJson(command),
      state: 'running',
      exitCode: null,
      reason: null,
      log: this.redactor.text(''),
      startedAt: new Date().toISOString(),
      endedAt: null,
    };
    const { verificationId } = await this.journalStart(planned, caller);
    if (verificationId === planned.verificationId) {
      // In the supervisor's queue, so that the daemon is not idle meanwhile, and waits for it when it stops.
      this.supervisor
        .exclusively(verificationId, () => this.carryOut(planned, run, context))
        .catch((error: unknown) => this.log.failure('verification_failed', error));
    }
    return verificationId;
  }

  private async currentTree(run: Run): Promise<string> {
    const tree = run.workspacePath === undefined ? null : await this.trees.current(run);
    if (tree !== null) return tree;
    const cause = `run ${run.runId} has no files to verify: it has no workspace, or that is no git repository`;
    throw new RpcError('invalid_params', cause, 'Outside a repository, start the run with `--workspace copy`.');
  }

  /** The same check that is already running is joined. */
  private journalStart(verification: Verification, caller: Caller): Promise<Verification> {
    const { runId, taskId, tree, commandHash } = verification;
    return this.editors.commit(runId, (editor) => {
      this.tasks.claim(editor.change, taskId, caller);
      const running = this.records.verifications.last({ 'place = ?': placeOf(verification), 'state = ?': 'running' });
      if (running?.tree === tree && running.commandHash === commandHash) return running;
      if (running) {
        const cause = `verification ${running.verificationId} of that workspace is still running`;
        throw new RpcError('limit_reached', cause, 'Wait for it to end.');
      }
      editor.append({ type: 'verificationEvent', payload: { kind: 'verificationStarted', verification } });
      return verification;
    });
  }

  private carryOut(verification: Verification, run: Run, { settings, callerEnv: env }: LaunchContext): Promise<void> {
    return this.preparation.cancellable(verification.verificationId, async (signal) => {
      const base = run.leaseId && this.records.leases.get(run.leaseId).baseRevision;
      const parent = base || (await this.checkouts.main.head().catch(() => null));
      const own: number[] = [];
      const onStart = (pid: number): void => {
        own.push(pid);
        this.sessions.set(pid, run.runId);
      };
      const place = { path: this.pathOf(verification), tree: verification.tree, parent };
      const trial = { ...place, config: settings.config, env, signal, onStart };
      const result = await this.turns.take(async () =>
        signal.aborted ? INTERRUPTED : runTrial(this.checkouts, trial),
      );
      // Such as a server that a prepare step started. Ours have exited, so a process with such a pid is a stranger.
      await endTrees(({ session }) => own.includes(session) && !describeProcess(session), LEFTOVER_GRACE_MS);
      for (const pid of own) this.sessions.delete(pid);
      await this.close(verification, signal.aborted && result.failure !== null ? INTERRUPTED : result);
    });
  }

  private async close(started: Verification, result: CommandResult): Promise<void> {
    await this.checkouts
      .remove(this.pathOf(started))
      .catch((error: unknown) => this.log.failure('cleanup_failed', error));
    const { failure, exitCode, output } = result;
    const verification: Verification = {
      ...started,
      state: result === INTERRUPTED ? 'interrupted' : failure === null ? 'passed' : 'failed',
      exitCode,
      reason: failure === null ? null : this.redactor.detail(failure),
      log: endOf(this.redactor.text(output)),
      endedAt: new Date().toISOString(),
    };
    const [judged] = await this.withStaleness(this.records.runs.get(started.runId), [verification]);
    await this.editors.commit(started.runId, (editor) =>
      editor.append({
        type: 'verificationEvent',
        payload: { kind: 'verificationEnded', verification, stale: judged!.stale === true },
      }),
    );
  }

  private pathOf({ verificationId }: Verification): string {
    return join(this.checkouts.scratch, verificationId);
  }
}
