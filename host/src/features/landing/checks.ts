import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { LIMITS, messageOf, RpcError, runCommand } from '@crewd/protocol';
import type { CommandOptions, CommandResult, Config, Redacted, Run, RuntimePaths, Verification } from '@crewd/protocol';
import type { Settings } from '../../core/config/settings.js';
import { TRUST_REMEDY } from '../../core/config/trust.js';
import type { Service } from '../../core/feature.js';
import { Hooks } from '../../core/hooks.js';
import { Log } from '../../core/journal/log.js';
import { Records } from '../../core/journal/records.js';
import { Redactor } from '../../core/journal/redactor.js';
import { RunEditors } from '../../core/runs/run-editor.js';
import type { LaunchContext } from '../../core/sessions/launch-planner.js';
import { Checkouts } from '../../core/workspaces/checkouts.js';
import { Ports } from '../../core/workspaces/ports.js';
import { variablesFor } from '../../core/workspaces/variables.js';
import { Preparation } from '../../core/workspaces/preparation.js';
import { Clock } from '../../system/clock.js';
import { Semaphore } from '../../system/concurrency.js';
import { hashJson } from '../../system/hashes.js';
import { inject, PATHS, service } from '../../system/injection.js';
import { describeProcess, killProcessTrees, processAndAncestors } from '../../system/processes.js';
import { RunTrees } from './run-trees.js';
import { VERIFICATIONS } from './tables.js';

type Outcome = CommandResult & { isInterrupted?: boolean };

const LEFTOVER_GRACE_MS = 1_000;
const INTERRUPTED: Outcome = {
  failure: 'it was stopped before it ended',
  exitCode: null,
  output: '',
  isInterrupted: true,
};

/** Gives `verify.command`, or null if none is set. Refuses one that is not trusted, which must not count as none. */
export function verifyCommandOf({ config, untrusted }: Settings): Config['verify']['command'] {
  const problem = config.verify.command === null && untrusted('$.verify.command');
  if (problem) throw new RpcError('config_untrusted', problem, TRUST_REMEDY);
  return config.verify.command;
}

/** Keeps the end of a log. The log must be redacted first, because half a secret matches no rule. */
function endOf(log: Redacted): Redacted {
  const most = LIMITS.verificationLogChars;
  return (log.length > most ? `[cut] …${log.slice(-most)}` : log) as Redacted;
}

/** Gets a checkout ready as a worker's workspace would be, and runs `verify.command` there. */
async function prepareAndCheck(
  preparation: Preparation,
  config: Config,
  options: Omit<CommandOptions, 'timeoutMs'>,
): Promise<Outcome> {
  for (const step of config.workspace.prepare) {
    const { failure, output } = await preparation.runStep(step, {
      ...options,
      maxBytes: config.workspace.cacheMaxBytes,
      mayFill: false,
    });
    if (failure !== null && !step.optional)
      return { failure: `the prepare step "${step.name}" failed: ${failure}`, exitCode: null, output };
  }
  const { command, timeoutSec } = config.verify;
  return runCommand(command!, { ...options, timeoutMs: timeoutSec * 1000, killsGroupOnExit: true });
}

/** Runs `verify.command` in fresh checkouts, `verify.concurrency` at a time, and journals the verdicts. */
@service()
export class Checks implements Service {
  private readonly slots = new Semaphore(1);
  /** The run being verified, by the session id of each command that a verification has started. */
  private readonly sessions = new Map<number, string>();

  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly ports: Ports,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly editors: RunEditors,
    private readonly checkouts: Checkouts,
    private readonly preparation: Preparation,
    private readonly trees: RunTrees,
    private readonly log: Log,
    private readonly clock: Clock,
    private readonly hooks: Hooks,
  ) {}

  register(): void {
    this.hooks.add({
      // A verification runs what the worker wrote.
      runOfProcess: (pid) => this.runOfProcess(pid),
      runsInUse: () => this.running().map(({ runId }) => runId),
    });
  }

  /** Ends the verifications that an earlier daemon died in the middle of. */
  async start(): Promise<void> {
    for (const verification of this.running()) await this.end(verification, INTERRUPTED);
  }

  /** Builds the record of a verification that is about to start. */
  draft({ runId, taskId }: Pick<Run, 'runId' | 'taskId'>, tree: string, command: string | string[]): Verification {
    return {
      verificationId: randomUUID(),
      runId,
      taskId,
      leaseId: null,
      reportId: null,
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
  }

  /** Runs a verification whose start is journaled. `commit` gives a commit of its tree. */
  async execute(
    verification: Verification,
    commit: () => Promise<string>,
    { settings: { config }, callerEnv: env }: LaunchContext,
    signal: AbortSignal,
  ): Promise<Verification> {
    const [cwd, own]: [string, number[]] = [this.pathOf(verification), []];
    const onStart = (pid: number): void => {
      own.push(pid);
      this.sessions.set(pid, verification.runId);
    };
    this.slots.resize(config.verify.concurrency);
    const outcome = await this.slots.run(async (): Promise<Outcome> => {
      try {
        signal.throwIfAborted();
        await this.checkouts.checkOut(cwd, await commit(), config.workspace, signal);
      } catch (error) {
        // This says nothing of the work, so a landing tries again instead of blaming the worker.
        const isInterrupted = verification.landingId !== undefined;
        return {
          failure: `its checkout could not be made: ${messageOf(error)}`,
          exitCode: null,
          output: '',
          isInterrupted,
        };
      }
      return this.ports.lend((port) => {
        const variables = variablesFor(this.paths, verification.runId, port);
        return prepareAndCheck(this.preparation, config, { cwd, env: { ...env, ...variables }, signal, onStart });
      });
    });
    // Kills what the steps left running, such as a server, unless the session leader's pid has been reused.
    await killProcessTrees(({ session }) => own.includes(session) && !describeProcess(session), LEFTOVER_GRACE_MS);
    for (const pid of own) this.sessions.delete(pid);
    return this.end(verification, signal.aborted && outcome.failure !== null ? INTERRUPTED : outcome);
  }

  private running(): Verification[] {
    return this.records.table(VERIFICATIONS).all({ state: 'running' });
  }

  /** The run whose verification this process is part of, if any. */
  private runOfProcess(pid: number): string | undefined {
    if (this.sessions.size === 0) return undefined;
    return Array.from(processAndAncestors(pid), ({ session }) => this.sessions.get(session)).find(Boolean);
  }

  private async end(
    started: Verification,
    { failure, exitCode, output, isInterrupted }: Outcome,
  ): Promise<Verification> {
    const remove = (): Promise<void> => this.checkouts.remove(this.pathOf(started));
    await remove()
      .catch(remove)
      .catch((error: unknown) => this.log.failure('cleanup_failed', error));
    const verification: Verification = {
      ...started,
      state: isInterrupted ? 'interrupted' : failure === null ? 'passed' : 'failed',
      exitCode,
      reason: failure === null ? null : this.redactor.detail(failure),
      log: endOf(this.redactor.text(output)),
      endedAt: this.clock.timestamp(),
    };
    const run = this.records.runs.get(started.runId);
    const current = started.landingId ? null : await this.trees.current(run).catch(() => null);
    const payload = {
      kind: 'verificationEnded' as const,
      verification,
      stale: current !== null && current !== started.tree,
    };
    await this.editors.commit(started.runId, (editor) => editor.append({ type: 'verificationEvent', payload }));
    return verification;
  }

  private pathOf({ verificationId }: Verification): string {
    return join(this.checkouts.scratch, verificationId);
  }
}
