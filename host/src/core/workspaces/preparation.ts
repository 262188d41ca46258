import { LIMITS, RpcError, runCommand } from '@crewd/protocol';
import type { CommandOptions, Lease, Redacted } from '@crewd/protocol';
import { Clock } from '../../system/clock.js';
import { Semaphore } from '../../system/concurrency.js';
import { service } from '../../system/injection.js';
import { Redactor } from '../journal/redactor.js';
import { RunEditors } from '../runs/run-editor.js';
import { PrepareCache } from './prepare-cache.js';
import type { CacheUse, Step, StepResult } from './prepare-cache.js';

const DEFAULT_TIMEOUT_SECONDS = 600;
/**
 * How many workspaces are prepared at once. An install or a build takes several cores and much of the disk's bandwidth.
 */
const WORKSPACES_AT_ONCE = 2;

type StepOptions = Omit<CacheUse, 'cwd'> & { env: Record<string, string>; signal: AbortSignal };

/** Runs the `workspace.prepare` steps of new workspaces. */
@service()
export class Preparation {
  private readonly slots = new Semaphore(WORKSPACES_AT_ONCE);

  constructor(
    private readonly editors: RunEditors,
    private readonly redactor: Redactor,
    private readonly cache: PrepareCache,
    private readonly clock: Clock,
  ) {}

  runStep(step: Step, options: Omit<CommandOptions, 'timeoutMs'> & CacheUse): Promise<StepResult> {
    const { command, timeoutSec = DEFAULT_TIMEOUT_SECONDS } = step;
    return this.cache.restoreOrRun(step, options, () =>
      runCommand(command, { ...options, timeoutMs: timeoutSec * 1000 }),
    );
  }

  /** Runs the steps in order. Rejects at the first that fails and is not optional. Gives what they add to the lease. */
  async run(lease: Lease, steps: Step[], options: StepOptions): Promise<Pick<Lease, 'notes' | 'excluded'>> {
    const { signal } = options;
    if (steps.length === 0 || signal.aborted) return {};
    const notes: Redacted[] = [];
    const cancelled = new Promise<void>((resolve) => signal.addEventListener('abort', () => resolve()));
    let hasBegun = false;
    const running = this.slots.run(async () => {
      hasBegun = true;
      for (const step of steps) {
        const isDone = !signal.aborted && (await this.journalStep(lease, step, options));
        if (isDone && step.note !== undefined) notes.push(this.redactor.text(step.note));
      }
    });
    await Promise.race([running, cancelled]);
    // Waits for the steps to stop, unless they are still queued for a slot.
    if (hasBegun) await running;
    // Excludes the paths of failed steps too, since a failed step can leave half of its files.
    return { notes, excluded: steps.flatMap(({ exclude = [] }) => exclude) };
  }

  private async journalStep({ runId, leaseId, path }: Lease, planned: Step, options: StepOptions): Promise<boolean> {
    const { name, optional = false } = planned;
    const startedAt = this.clock.now();
    const { failure, output, isCached } = await this.runStep(planned, { ...options, cwd: path });
    const outputTail = this.redactor
      .text(output)
      .trim()
      .slice(-LIMITS.detailChars / 2);
    const detail = failure === null ? null : this.redactor.detail(`${failure}${outputTail && `: ${outputTail}`}`);
    const step = {
      name: this.redactor.detail(name),
      ok: failure === null,
      optional,
      durationMs: this.clock.now() - startedAt,
      isCached,
      detail,
    };
    await this.editors.commit(runId, (editor) =>
      editor.append({ type: 'workspaceEvent', payload: { kind: 'prepareStepEnded', leaseId, step } }),
    );
    if (failure === null || optional || options.signal.aborted) return failure === null;
    const remedy = 'Mend that step in workspace.prepare, or mark it optional.';
    throw new RpcError('prepare_failed', `the prepare step "${name}" failed: ${detail}`, remedy, { runId });
  }
}
