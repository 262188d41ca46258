import { clock, LIMITS, RpcError } from '@crewd/protocol';
import type { Config, Lease, Redacted } from '@crewd/protocol';
import { singleton } from 'tsyringe';
import { Redactor } from '../journal/redactor.js';
import { RunEditors } from '../runs/run-editor.js';
import { runCommand } from '../system/commands.js';
import type { CommandOptions, CommandResult } from '../system/commands.js';
import { Turns } from '../system/turns.js';

const DEFAULT_TIMEOUT_SECONDS = 600;
/** Installs and builds each take several cores and much of the disk. */
const WORKSPACES_AT_ONCE = 2;

type Step = Config['workspace']['prepare'][number];

export function runStep(
  { command, timeoutSec = DEFAULT_TIMEOUT_SECONDS }: Step,
  options: Omit<CommandOptions, 'timeoutMs'>,
): Promise<CommandResult> {
  return runCommand(command, { ...options, timeoutMs: timeoutSec * 1000 });
}

/** Runs the `workspace.prepare` steps of new workspaces. */
@singleton()
export class Preparation {
  private readonly turns = new Turns(WORKSPACES_AT_ONCE);
  private readonly cancellers = new Map<string, AbortController>();
  private isStopping: boolean = false;

  constructor(
    private readonly editors: RunEditors,
    private readonly redactor: Redactor,
  ) {}

  /** Whether a workspace is being made or a verification is running, neither of which outlasts this daemon. */
  get isBusy(): boolean {
    return this.cancellers.size > 0;
  }

  /** Lends `work` the signal that cancelling this run, or stopping the daemon, aborts. */
  async cancellable<Value>(runId: string, work: (signal: AbortSignal) => Promise<Value>): Promise<Value> {
    const canceller = new AbortController();
    if (this.isStopping) canceller.abort();
    this.cancellers.set(runId, canceller);
    return work(canceller.signal).finally(() => this.cancellers.delete(runId));
  }

  cancel(runId: string): void {
    this.cancellers.get(runId)?.abort();
  }

  cancelAll(): void {
    this.isStopping = true;
    for (const canceller of this.cancellers.values()) canceller.abort();
  }

  /** Runs the steps in order. Rejects at the first that fails and is not optional. Gives what they add to the lease. */
  async run(
    lease: Lease,
    steps: Step[],
    env: Record<string, string>,
    signal: AbortSignal,
  ): Promise<Pick<Lease, 'notes' | 'excluded'>> {
    if (steps.length === 0) return {};
    const notes: Redacted[] = [];
    const cancelled = new Promise<void>((resolve) => signal.addEventListener('abort', () => resolve()));
    let hasBegun = false;
    const running = this.turns.take(async () => {
      hasBegun = true;
      for (const step of steps) {
        const isDone = !signal.aborted && (await this.journalStep(lease, step, env, signal));
        if (isDone && step.note !== undefined) notes.push(this.redactor.text(step.note));
      }
    });
    await Promise.race([running, cancelled]);
    // One that still waits for its turn has nothing to stop.
    if (hasBegun) await running;
    // Also of a step that failed, since that can leave half of its files.
    return { notes, excluded: steps.flatMap(({ exclude = [] }) => exclude) };
  }

  private async journalStep(
    { runId, leaseId, path }: Lease,
    planned: Step,
    env: Record<string, string>,
    signal: AbortSignal,
  ): Promise<boolean> {
    const { name, optional = false } = planned;
    const startedAt = clock.now();
    const { failure, output } = await runStep(planned, { cwd: path, env, signal });
    const lastWords = this.redactor
      .text(output)
      .trim()
      .slice(-LIMITS.detailChars / 2);
    const detail = failure === null ? null : this.redactor.detail(`${failure}${lastWords && `: ${lastWords}`}`);
    const step = {
      name: this.redactor.detail(name),
      ok: failure === null,
      optional,
      durationMs: clock.now() - startedAt,
      detail,
    };
    await this.editors.commit(runId, (editor) =>
      editor.append({ type: 'workspaceEvent', payload: { kind: 'prepareStepEnded', leaseId, step } }),
    );
    if (failure === null || optional || signal.aborted) return failure === null;
    const remedy = 'Mend that step in workspace.prepare, or mark it optional.';
    throw new RpcError('internal_error', `the prepare step "${name}" failed: ${detail}`, remedy, { runId });
  }
}
