import { LIMITS, RpcError } from '@crewd/protocol';
import type { Config, Lease } from '@crewd/protocol';
import { singleton } from 'tsyringe';
import { Redactor } from '../journal/redactor.js';
import { RunEditors } from '../runs/run-editor.js';
import { runCommand } from '../system/commands.js';
import { Turns } from '../system/turns.js';

const DEFAULT_TIMEOUT_SECONDS = 600;
/** Installs and builds each take several cores and much of the disk. */
const WORKSPACES_AT_ONCE = 2;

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

  /** Runs the steps in order. Rejects at the first that fails and is not optional. */
  async run(
    lease: Lease,
    steps: Config['workspace']['prepare'],
    env: Record<string, string>,
    signal: AbortSignal,
  ): Promise<void> {
    if (steps.length === 0) return;
    const cancelled = new Promise<void>((resolve) => signal.addEventListener('abort', () => resolve()));
    let hasBegun = false;
    const running = this.turns.take(async () => {
      hasBegun = true;
      for (const step of steps) if (!signal.aborted) await this.runStep(lease, step, env, signal);
    });
    await Promise.race([running, cancelled]);
    // One that still waits for its turn has nothing to stop.
    if (hasBegun) await running;
  }

  private async runStep(
    { runId, leaseId, path }: Lease,
    { name, command, timeoutSec = DEFAULT_TIMEOUT_SECONDS, optional = false }: Config['workspace']['prepare'][number],
    env: Record<string, string>,
    signal: AbortSignal,
  ): Promise<void> {
    const startedAt = Date.now();
    const { failure, output } = await runCommand(command, { cwd: path, env, timeoutMs: timeoutSec * 1000, signal });
    const lastWords = this.redactor
      .text(output)
      .trim()
      .slice(-LIMITS.detailChars / 2);
    const detail = failure === null ? null : this.redactor.detail(`${failure}${lastWords && `: ${lastWords}`}`);
    const step = {
      name: this.redactor.detail(name),
      ok: failure === null,
      optional,
      durationMs: Date.now() - startedAt,
      detail,
    };
    await this.editors.commit(runId, (editor) =>
      editor.append({ type: 'workspaceEvent', payload: { kind: 'prepareStepEnded', leaseId, step } }),
    );
    if (failure === null || optional || signal.aborted) return;
    const remedy = 'Mend that step in workspace.prepare, or mark it optional.';
    throw new RpcError('internal_error', `the prepare step "${name}" failed: ${detail}`, remedy, { runId });
  }
}
