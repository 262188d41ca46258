import { RpcError } from '@crewd/protocol';
import type { Landing, Timer, Verification } from '@crewd/protocol';
import type { Service } from '../../core/feature.js';
import { isTransient, Jobs } from '../../core/jobs.js';
import { Journal } from '../../core/journal/journal.js';
import { Log } from '../../core/journal/log.js';
import { Redactor } from '../../core/journal/redactor.js';
import { Clock } from '../../system/clock.js';
import { SerialTask } from '../../system/concurrency.js';
import { service } from '../../system/injection.js';
import { CandidateCommits } from './candidates.js';
import { BranchMovedError, IndexBusyError } from './head-move.js';
import { isInQueue, Landings } from './landings.js';
import { SendBack } from './send-back.js';
import { Verdicts } from './verdicts.js';
import { listFiles } from './wording.js';
import { WrapUp } from './wrap-up.js';

const RETRY_MS = 500;
/** How often git may fail for one landing. It can be killed, or meet the lock of another git. */
const GIT_TRIES = 5;
/** How long the queue waits for the person's git to let go of the index. They may be writing a commit message. */
const BUSY_MS = 10 * 60_000;

/** How far a pass over one branch's queue has come. */
interface Position {
  /** The commit that the next candidate is built on. */
  parent: string;
  /** Whether nothing is ahead. Only then is an outcome final, since it depends on the candidates ahead. */
  isFirst: boolean;
  /** The ids of the verifications that are running for the candidates so far. */
  verifying: Set<string>;
}

/**
 * The merge queue. Each pass reads the landings and the branches afresh and takes the next step for each, so a daemon
 * that starts after a crash goes on as the last one would have.
 */
@service()
export class LandingQueue implements Service {
  private readonly passes = new SerialTask(
    () => this.pass(),
    (error) => this.log.failure('landing_failed', error),
  );
  /** The landings that are with their worker or being wrapped up, which must not hold the queue up. */
  private readonly following = new Map<string, { canceller: AbortController; ended: Promise<void> }>();
  private readonly failures = new Map<string, number>();
  /** When the index was first found held, since a branch last moved. */
  private busySince: number | undefined;
  private retry: Timer | undefined;
  private releaseHold: (() => void) | undefined;
  private hasStarted: boolean = false;

  constructor(
    private readonly journal: Journal,
    private readonly redactor: Redactor,
    private readonly landings: Landings,
    private readonly candidates: CandidateCommits,
    private readonly verdicts: Verdicts,
    private readonly sendBack: SendBack,
    private readonly wrapUp: WrapUp,
    private readonly jobs: Jobs,
    private readonly clock: Clock,
    private readonly log: Log,
  ) {}

  register(): void {
    this.journal.onCommit((envelopes) => {
      if (envelopes.some(({ event }) => event.type === 'landingEvent' || event.type === 'verificationEvent'))
        this.passes.request();
    });
  }

  start(): void {
    this.hasStarted = true;
    this.passes.request();
  }

  /** Leaves the open landings for the next daemon. */
  async stop(): Promise<void> {
    await this.passes.run();
    const following = [...this.following.values()];
    for (const { canceller } of following) canceller.abort();
    await Promise.all([this.verdicts.keepOnly(new Set()), ...following.map(({ ended }) => ended)]);
    this.retry?.cancel();
  }

  private get isRunning(): boolean {
    return this.hasStarted && !this.jobs.isStopping;
  }

  private async pass(): Promise<void> {
    if (!this.isRunning) return;
    const open = this.landings.open();
    if (open.length > 0) this.releaseHold ??= this.jobs.hold();
    for (const [landingId, { canceller }] of this.following)
      if (!open.some((landing) => landing.landingId === landingId)) canceller.abort();
    for (const landing of open) if (!isInQueue(landing)) this.follow(landing);
    const [queued, needed] = [open.filter(isInQueue), new Set<string>()];
    for (const branch of new Set(queued.map(({ onto }) => onto)))
      await this.advance(
        queued.filter(({ onto }) => onto === branch),
        needed,
      );
    void this.verdicts.keepOnly(needed);
    if (open.length > 0) return;
    this.releaseHold?.();
    this.releaseHold = undefined;
    this.failures.clear();
    this.busySince = undefined;
  }

  /** Goes down one branch's queue, until `verify.concurrency` candidates are being verified. */
  private async advance(queue: Landing[], needed: Set<string>): Promise<void> {
    let position: Position | undefined;
    for (const landing of queue) {
      try {
        position ??= { parent: await this.candidates.tipOf(landing.onto), isFirst: true, verifying: new Set() };
        const { concurrency } = this.landings.contextOf(landing).settings.config.verify;
        if (!this.isRunning || position.verifying.size >= concurrency) break;
        await this.step(landing, position);
      } catch (error) {
        if (await this.handle(landing, error)) continue;
        // Lets the verifications go on until the next try shows which are needed.
        for (const { verificationId } of queue) if (verificationId) needed.add(verificationId);
        break;
      }
    }
    for (const verificationId of position?.verifying ?? []) needed.add(verificationId);
  }

  private async step(queued: Landing, position: Position): Promise<void> {
    const { candidates, landings } = this;
    if (position.isFirst && (await candidates.isOnBranch(queued, position.parent)))
      return candidates.recordLanded(queued);
    let landing = await candidates.build(queued, position.parent);
    const verdict = landing.isChecked && landing.commits.length > 0 ? await this.verdicts.of(landing) : undefined;
    if (verdict && verdict.verificationId !== landing.verificationId)
      landing = await landings.update(landing, { state: 'verifying', verificationId: verdict.verificationId });
    const isRejected = landing.conflicts.length > 0 || verdict?.state === 'failed';
    if (verdict?.state === 'running') position.verifying.add(verdict.verificationId);

    if (verdict?.state === 'running' || !position.isFirst) position.isFirst = false;
    else if (isRejected) await this.reject(landing, verdict);
    else await candidates.land(landing).then(() => (this.busySince = undefined));
    // Those behind are built without a candidate that is out, or that will be unless one ahead of it goes first.
    if (!isRejected && landings.get(landing.landingId).endedAt === null) position.parent = landing.candidate!.commit;
  }

  private async reject(landing: Landing, verdict: Verification | undefined): Promise<void> {
    const { conflicts, attempt, maxAttempts } = landing;
    const cause = verdict ? `its check failed: ${verdict.reason}` : `it conflicts in ${listFiles(conflicts)}`;
    const isLast = attempt >= maxAttempts;
    const reason = this.redactor.detail(isLast && attempt > 1 ? `after ${attempt} attempts, ${cause}` : cause);
    const state = isLast ? (verdict ? 'failed' : 'conflict') : 'sentBack';
    const changes = { state, reason, log: verdict?.log ?? null } as const;
    await this.landings.update(landing, changes);
  }

  private follow(landing: Landing): void {
    const { landingId, state } = landing;
    if (this.following.has(landingId)) return;
    const canceller = new AbortController();
    const ended = (state === 'sentBack' ? this.sendBack.follow(landing, canceller.signal) : this.wrapUp.run(landing))
      .then(
        () => true,
        (error: unknown) => this.handle(landing, error),
      )
      .then((goesOn) => {
        this.following.delete(landingId);
        if (goesOn) this.passes.request();
      });
    this.following.set(landingId, { canceller, ended });
  }

  /** Ends a landing for an error, and gives true; or gives false and has it tried again. */
  private async handle({ landingId }: Landing, error: unknown): Promise<boolean> {
    const landing = this.landings.get(landingId);
    if (landing.endedAt !== null) return true;
    const code = error instanceof RpcError ? error.data.code : 'internal_error';
    if (code === 'internal_error') this.log.failure('landing_failed', error);
    const tries = (this.failures.get(landingId) ?? 0) + Number(code === 'git_failed');
    this.failures.set(landingId, tries);
    const isBusy =
      error instanceof IndexBusyError && this.clock.now() < (this.busySince ??= this.clock.now()) + BUSY_MS;
    if (isBusy && isInQueue(landing) && landing.reason === null)
      await this.landings.update(landing, { reason: this.landings.explain(error) }).catch(() => undefined);
    const isNoTry = isBusy || error instanceof BranchMovedError || isTransient(error);
    if (this.isRunning && !isNoTry && (code !== 'git_failed' || tries >= GIT_TRIES)) {
      const reason = this.landings.explain(error);
      const isOver = !isInQueue(landing) && landing.state !== 'sentBack';
      const ending = isOver
        ? this.landings.end(landing, { reason })
        : this.landings.update(landing, { state: code === 'merge_conflict' ? 'conflict' : 'failed', reason });
      if (await ending.catch(() => undefined)) return true;
    }
    this.retry?.cancel();
    this.retry = this.clock.after(RETRY_MS, () => this.passes.request());
    return false;
  }
}
