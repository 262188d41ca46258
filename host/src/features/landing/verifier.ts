import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { LIMITS, messageOf, RpcError } from '@crewd/protocol';
import type { Config, Params, Redacted, Result, Run, Verification } from '@crewd/protocol';
import { requireUnquarantined, requireUnquarantinedLease } from '../../core/approvals/quarantine.js';
import type { Service } from '../../core/feature.js';
import { Hooks } from '../../core/hooks.js';
import { Jobs } from '../../core/jobs.js';
import { Journal } from '../../core/journal/journal.js';
import { Log } from '../../core/journal/log.js';
import { Records } from '../../core/journal/records.js';
import { Redactor } from '../../core/journal/redactor.js';
import type { Actor, Caller } from '../../core/rpc/actor.js';
import type { Router } from '../../core/rpc/router.js';
import { RunEditors } from '../../core/runs/run-editor.js';
import { RunWatcher } from '../../core/runs/run-watcher.js';
import { Tasks } from '../../core/runs/tasks.js';
import { LaunchPlanner } from '../../core/sessions/launch-planner.js';
import type { LaunchContext } from '../../core/sessions/launch-planner.js';
import { Checkouts } from '../../core/workspaces/checkouts.js';
import { runStep } from '../../core/workspaces/preparation.js';
import { Clock } from '../../system/clock.js';
import { runCommand } from '../../system/commands.js';
import type { CommandResult } from '../../system/commands.js';
import { Semaphore } from '../../system/concurrency.js';
import { hashJson } from '../../system/hashes.js';
import { service } from '../../system/injection.js';
import { describeProcess, killProcessTrees, processAndAncestors } from '../../system/processes.js';
import { RunTrees } from './run-trees.js';
import { latestReport, VERIFICATIONS, workspaceKey } from './tables.js';
import { TRUST_REMEDY } from '../../core/config/trust.js';

interface VerifySetup {
  path: string;
  tree: string;
  /** The parent for the tree's commit, so that a command which asks git sees some history. */
  parent: string | null;
  config: Config;
  env: Record<string, string>;
  signal: AbortSignal;
  onStart: (pid: number) => void;
}

/**
 * Checks a tree out, gets it ready as a worker's workspace would be, and runs `verify.command` there. It never rejects.
 */
async function runVerifyCommand(checkouts: Checkouts, setup: VerifySetup): Promise<CommandResult> {
  const { path: cwd, tree, parent, config, env, signal, onStart } = setup;
  try {
    const commit = await checkouts.main.commitTree(tree, [parent], 'The files that Crew verifies');
    await checkouts.checkOut(cwd, commit, config.workspace, signal);
  } catch (error) {
    return { failure: `its checkout could not be made: ${messageOf(error)}`, exitCode: null, output: '' };
  }
  for (const step of config.workspace.prepare) {
    const { failure, output } = await runStep(step, { cwd, env, signal, onStart });
    if (failure !== null && !step.optional)
      return { failure: `the prepare step "${step.name}" failed: ${failure}`, exitCode: null, output };
  }
  const { command, timeoutSec } = config.verify;
  return runCommand(command!, { cwd, env, signal, onStart, timeoutMs: timeoutSec * 1000, killsGroupOnExit: true });
}

type Verify = Params<'workspace/verify'>;

/** How many verifications run at once. A test suite takes several cores. */
const VERIFICATIONS_AT_ONCE = 2;
const LEFTOVER_GRACE_MS = 1_000;
const INTERRUPTED: CommandResult = { failure: 'the daemon stopped before it ended', exitCode: null, output: '' };

/** Keeps the end of a log. The log must be redacted first, because half a secret matches no rule. */
function endOf(log: Redacted): Redacted {
  const most = LIMITS.verificationLogChars;
  return (log.length > most ? `[cut] …${log.slice(-most)}` : log) as Redacted;
}

/**
 * Runs `verify.command` on a run's work. A verification goes on if its caller leaves, and is journaled before its
 * checkout is made.
 */
@service()
export class Verifier implements Service {
  private readonly slots = new Semaphore(VERIFICATIONS_AT_ONCE);
  /** The run being verified, by the session id of each command that a verification has started. */
  private readonly sessions = new Map<number, string>();

  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly editors: RunEditors,
    private readonly watcher: RunWatcher,
    private readonly tasks: Tasks,
    private readonly planner: LaunchPlanner,
    private readonly checkouts: Checkouts,
    private readonly trees: RunTrees,
    private readonly log: Log,
    private readonly clock: Clock,
    private readonly jobs: Jobs,
    private readonly hooks: Hooks,
  ) {}

  register(router: Router): void {
    this.hooks.add({
      // A verification runs what the worker wrote.
      runOfProcess: (pid) => this.runOfProcess(pid),
      runsInUse: () =>
        this.records
          .table(VERIFICATIONS)
          .all({ state: 'running' })
          .map(({ runId }) => runId),
    });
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

  /** Ends the verifications that an earlier daemon died in the middle of. */
  async start(): Promise<void> {
    for (const verification of this.records.table(VERIFICATIONS).all({ state: 'running' })) {
      await this.end(verification, INTERRUPTED);
    }
  }

  /** The run whose verification this process is part of, if any. */
  private runOfProcess(pid: number): string | undefined {
    if (this.sessions.size === 0) return undefined;
    return Array.from(processAndAncestors(pid), ({ session }) => this.sessions.get(session)).find(Boolean);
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
    const { command } = context.settings.config.verify;
    const untrusted = context.settings.untrusted('$.verify.command');
    if (command === null && untrusted) throw new RpcError('config_untrusted', untrusted, TRUST_REMEDY);
    if (command === null) {
      const remedy = 'Set it in crew.json, as in "verify": { "command": "npm test" }.';
      throw new RpcError('not_configured', 'no verify.command is set', [remedy, ...context.warnings].join('\n'));
    }
    if (run.leaseId === undefined) requireUnquarantined(this.records, run.runId);
    else requireUnquarantinedLease(this.records, run.leaseId);
    const report = latestReport(this.records, workspaceKey(run));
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
      startedAt: this.clock.timestamp(),
      endedAt: null,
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

  private execute(verification: Verification, run: Run, { settings, callerEnv: env }: LaunchContext): Promise<void> {
    return this.jobs.cancellable(`verification:${verification.verificationId}`, async (signal) => {
      const base = run.leaseId && this.records.leases.get(run.leaseId).baseRevision;
      const parent = base || (await this.checkouts.main.head().catch(() => null));
      const own: number[] = [];
      const onStart = (pid: number): void => {
        own.push(pid);
        this.sessions.set(pid, run.runId);
      };
      const checkout = { path: this.pathOf(verification), tree: verification.tree, parent };
      const setup = { ...checkout, config: settings.config, env, signal, onStart };
      const result = await this.slots.run(async () =>
        signal.aborted ? INTERRUPTED : runVerifyCommand(this.checkouts, setup),
      );
      // Kills what the steps left running, such as a server, unless the session leader's pid has been reused.
      await killProcessTrees(({ session }) => own.includes(session) && !describeProcess(session), LEFTOVER_GRACE_MS);
      for (const pid of own) this.sessions.delete(pid);
      await this.end(verification, signal.aborted && result.failure !== null ? INTERRUPTED : result);
    });
  }

  private async end(started: Verification, result: CommandResult): Promise<void> {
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
      endedAt: this.clock.timestamp(),
    };
    const [checked] = await this.withStaleness(this.records.runs.get(started.runId), [verification]);
    await this.editors.commit(started.runId, (editor) =>
      editor.append({
        type: 'verificationEvent',
        payload: { kind: 'verificationEnded', verification, stale: checked!.stale === true },
      }),
    );
  }

  private pathOf({ verificationId }: Verification): string {
    return join(this.checkouts.scratch, verificationId);
  }
}
