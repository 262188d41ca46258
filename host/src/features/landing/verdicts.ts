import { RpcError } from '@crewd/protocol';
import type { Landing, Verification } from '@crewd/protocol';
import { Log } from '../../core/journal/log.js';
import { Records } from '../../core/journal/records.js';
import { RunEditors } from '../../core/runs/run-editor.js';
import { hashJson } from '../../system/hashes.js';
import { service } from '../../system/injection.js';
import { Checks, verifyCommandOf } from './checks.js';
import { Landings } from './landings.js';
import { VERIFICATIONS } from './tables.js';

/** Finds or starts the verification of each candidate. A tree that has a verdict from the same command gets no other. */
@service()
export class Verdicts {
  /** The verifications that were started here and still run, by their ids. */
  private readonly running = new Map<string, { canceller: AbortController; ended: Promise<unknown> }>();
  /** By landing, why its last verification could not be run. */
  private readonly faults = new Map<string, string>();

  constructor(
    private readonly records: Records,
    private readonly editors: RunEditors,
    private readonly checks: Checks,
    private readonly landings: Landings,
    private readonly log: Log,
  ) {}

  /** Gives the verification of a landing's candidate, which may still be running. */
  async of(landing: Landing): Promise<Verification> {
    const { landingId, candidate, createdAt } = landing;
    const context = this.landings.contextOf(landing);
    const command = verifyCommandOf(context.settings);
    if (command === null)
      throw new RpcError('not_configured', 'verify.command is no longer set', 'Set it, or land again to go without.');
    const known = this.records
      .table(VERIFICATIONS)
      .all({ tree: candidate!.tree })
      .findLast(({ commandHash, state }) => commandHash === hashJson(command) && state !== 'interrupted');
    // A failure from before the landing is tried again. Its cause may have been a flaky test, or the machine.
    if (known && (known.state !== 'failed' || known.endedAt! >= createdAt)) return known;
    const fault = this.faults.get(landingId);
    if (this.faults.delete(landingId)) throw new RpcError('git_failed', fault!, 'Mend that, and land it again.');

    const verification = { ...this.checks.draft(landing, candidate!.tree, command), landingId };
    const { verificationId, runId } = verification;
    await this.editors.commit(runId, (editor) =>
      editor.append({ type: 'verificationEvent', payload: { kind: 'verificationStarted', verification } }),
    );
    const canceller = new AbortController();
    const ended = this.checks
      .execute(verification, () => Promise.resolve(candidate!.commit), context, canceller.signal)
      .then(
        ({ state, reason }) =>
          state === 'interrupted' && !canceller.signal.aborted && this.faults.set(landingId, reason!),
      )
      .catch((error: unknown) => this.log.failure('verification_failed', error))
      .finally(() => this.running.delete(verificationId));
    this.running.set(verificationId, { canceller, ended });
    return verification;
  }

  /** Stops the verifications that no candidate needs any more. Resolves once they have ended. */
  async keepOnly(needed: Set<string>): Promise<void> {
    const others = [...this.running].flatMap(([id, each]) => (needed.has(id) ? [] : each));
    for (const { canceller } of others) canceller.abort();
    await Promise.all(others.map(({ ended }) => ended));
  }
}
