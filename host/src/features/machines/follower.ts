import { isFinal, LIMITS, messageOf } from '@crewd/protocol';
import type { FinalState, Message, Params, Result, Run, RunState, Timer } from '@crewd/protocol';
import { isTransient, Jobs, STOPPED } from '../../core/jobs.js';
import { Log } from '../../core/journal/log.js';
import { Records } from '../../core/journal/records.js';
import { Redactor } from '../../core/journal/redactor.js';
import { RunEditors } from '../../core/runs/run-editor.js';
import { hasOpenTurn } from '../../core/runs/state-machine.js';
import { Leases } from '../../core/workspaces/leases.js';
import { Clock } from '../../system/clock.js';
import { SerialTask } from '../../system/concurrency.js';
import { service } from '../../system/injection.js';
import { withRemedy } from '../../system/remedies.js';
import { BriefStore } from '../briefs/index.js';
import { isUnreachable, Link } from './link.js';
import { Links } from './links.js';
import { EventRelay, isRelayed } from './relayed-events.js';
import { RemoteWorkspaces } from './remote-workspaces.js';
import { unreachable } from './route.js';
import { REMOTE_RUNS, unfinishedIn } from './tables.js';
import type { RemoteRun } from './tables.js';

const RETRY_MS = 1_000;
const LAST_RETRY_MS = 30_000;
/** How many passes may fail in a row, on a link that is open, before the run shows why. */
const QUIET_FAILURES = 3;
const FULL_TRIES = 30;
/** What a page counts for at least, so that empty ones reach the limit too. */
const PAGE_BYTES = 1024;
/** The events that tell of files, which must be here before anybody acts on them. */
const ABOUT_FILES = ['adapterTurnEvent', 'reportFiled'];

type Page = Result<'link/events'>;

/** A start that its machine has not confirmed. It lives in memory alone, since it has the exact prompt. */
export interface PendingStart {
  params: Omit<Params<'link/start'>, 'work'>;
  /** The link on which it awaits its answer. */
  sentOn?: Link;
  /** Set if the machine has refused it. */
  refusal?: unknown;
  isAnswered?: boolean;
}

/** The services that every follower uses. */
@service()
export class FollowerServices {
  constructor(
    readonly records: Records,
    readonly editors: RunEditors,
    readonly redactor: Redactor,
    readonly leases: Leases,
    readonly briefs: BriefStore,
    readonly links: Links,
    readonly workspaces: RemoteWorkspaces,
    readonly jobs: Jobs,
    readonly clock: Clock,
    readonly log: Log,
  ) {}
}

/**
 * Keeps one run in step with its machine. Each pass works from the records, and every call in it may be repeated, so a
 * lost link or a dead daemon only delays it.
 */
export class Follower {
  /** The exact texts of the messages that the machine has yet to take. */
  readonly texts = new Map<string, string>();
  /** Why the last passes failed. */
  problem: string | undefined;
  private readonly passes = new SerialTask(
    () => this.pass(),
    (error) => this.retry(error),
  );
  private readonly table = this.services.records.table(REMOTE_RUNS);
  /** What the machine has taken: the ids of messages, the revisions of the brief, and the run's end. */
  private readonly told = new Set<string | number>();
  private readonly ender = new AbortController();
  private waitsOn: Link | undefined;
  private waitedAt: number | undefined;
  private failures: number = 0;
  private fullAnswers: number = 0;
  private timer: Timer | undefined;

  constructor(
    readonly runId: string,
    readonly machine: string,
    private readonly services: FollowerServices,
    private readonly afterPass: () => void,
    readonly start?: PendingStart,
  ) {}

  /** Resolves after a pass that has seen every change so far, or has failed. */
  catchUp(): Promise<void> {
    if (!this.services.jobs.isStopping && isFinal(this.run.state)) this.ender.abort();
    return this.passes.run();
  }

  private get run(): Run {
    return this.services.records.runs.get(this.runId);
  }

  private get isStarting(): boolean {
    return this.start !== undefined && !this.start.isAnswered;
  }

  private async pass(): Promise<void> {
    this.timer?.cancel();
    if (this.services.jobs.isStopping || this.table.get(this.runId).isOver) return;
    const link = await this.services.links.connect(this.machine);
    if (this.isStarting && !isFinal(this.run.state) && !(await this.sendStart(link, this.start!))) return;
    if (isFinal(this.run.state))
      await this.tell('end', () => link.call('link/end', { runId: this.runId, state: this.run.state as FinalState }));
    let page: Page;
    do page = await this.readPage(link);
    while (page.progress === 'more' && !this.table.get(this.runId).isOver && !this.hasUntoldEnd);
    if (this.hasUntoldEnd) this.passes.request();
    else if (page.progress === 'current') await this.sendChanges(link);
    [this.failures, this.problem] = [0, undefined];
    if (page.progress === 'current') this.wait(link);
    this.afterPass();
  }

  private get hasUntoldEnd(): boolean {
    return isFinal(this.run.state) && !this.told.has('end');
  }

  private async tell(what: string | number, send: () => Promise<unknown>): Promise<void> {
    if (!this.told.has(what)) await send();
    this.told.add(what);
  }

  /** False while an earlier worker may still be in the workspace. The answer is not awaited, since prepare steps take long. */
  private async sendStart(link: Link, start: PendingStart): Promise<boolean> {
    const { records, workspaces, clock } = this.services;
    if (start.sentOn === link) return true;
    if (unfinishedIn(records, start.params.leaseId, this.machine)[0]!.runId !== this.runId) return false;
    const answer = (refusal?: unknown): void => {
      // The machine may still count a worker that has just ended here.
      const isFull = start.params.isScheduled && isTransient(refusal);
      if (isUnreachable(refusal) || (isFull && ++this.fullAnswers < FULL_TRIES)) {
        start.sentOn = undefined;
        this.timer = clock.after(RETRY_MS, () => this.passes.request());
        return;
      }
      Object.assign(start, { isAnswered: true, refusal });
      this.passes.request();
    };
    const work = await workspaces.push(link, start.params.leaseId, this.ender.signal).catch((error: unknown) => {
      if (isTransient(error) && !this.ender.signal.aborted) throw error;
      return answer(error);
    });
    if (!work || isFinal(this.run.state)) return true;
    start.sentOn = link;
    link.call('link/start', { ...start.params, work }).then(() => answer(), answer);
    return true;
  }

  private async readPage(link: Link): Promise<Page> {
    const { records, editors, leases, workspaces } = this.services;
    // A start that is refused during this call may have been stored after it.
    const [before, wasStarting] = [this.table.get(this.runId), this.isStarting];
    const page = await link.call('link/events', { runId: this.runId, afterSequence: before.cursor });
    const events = page.events.flatMap(({ type, payload }) => (isRelayed(type) ? { type, payload } : []));
    const bytes =
      before.bytes + (page.cursor === before.cursor ? 0 : PAGE_BYTES) + Buffer.byteLength(JSON.stringify(page.events));
    if (page.cursor <= before.cursor && (page.progress === 'more' || events.length > 0))
      throw unreachable(this.machine, 'it sends the same events again and again');
    const fault =
      bytes > LIMITS.machineRunBytes
        ? `its events are over the limit of ${LIMITS.machineRunBytes} bytes`
        : events.map(({ type, payload }) => link.findProblem(type, payload)).find(Boolean)?.message;
    const hasEnded = events.some(({ type, payload }) => type === 'runEvent' && isFinal(payload.state as RunState));
    if (page.progress === 'over' || hasEnded || events.some(({ type }) => ABOUT_FILES.includes(type)))
      await workspaces.pull(link, this.run.leaseId!);
    const { leaseId } = this.run;
    await editors.commit(this.runId, (editor) => {
      if (editor.run.unreachable)
        editor.append({ type: 'machineEvent', payload: { machine: this.machine, reason: null } });
      const known = { workspace: workspaces.find(editor.run), isCutShort: page.isCutShort };
      const relay = new EventRelay(editor, this.services, known);
      if (fault === undefined) for (const { type, payload } of events) relay.apply(type, payload);
      const ending = this.endingFor(page, before, fault, wasStarting);
      const isPutBack = ending?.[1] === STOPPED && editor.requeue();
      if (ending && !isPutBack && !isFinal(editor.run.state)) editor.end(...ending);
      const isGone =
        page.progress === 'over' || page.progress === 'unknown' || (fault !== undefined && this.told.has('end'));
      const isOver = isPutBack || (isGone && isFinal(editor.run.state));
      const { cursor, capabilities } = page;
      const attachSocket = isOver ? null : page.attachSocket;
      this.table.update(this.runId, {
        cursor,
        bytes,
        capabilities: capabilities ?? before.capabilities,
        attachSocket,
        isOver,
      });
    });
    // A run that is queued again gets a new workspace when it starts.
    if (this.run.state === 'queued' && records.leases.get(leaseId!).runId === this.runId)
      await leases.release(leaseId!);
    return page;
  }

  /** How the run ends if its events have not ended it. */
  private endingFor(
    { progress }: Page,
    { cursor }: RemoteRun,
    fault: string | undefined,
    wasStarting: boolean,
  ): [FinalState, string] | undefined {
    if (fault !== undefined) return ['failed', `${this.machine} sent what Crew cannot take: ${fault}`];
    if (progress === 'over') return ['failed', `it has ended on ${this.machine}`];
    if (progress !== 'unknown' || wasStarting) return undefined;
    if (this.start?.refusal !== undefined) return ['failed', withRemedy(this.start.refusal)];
    // Only the newest link may start a run there, so one that it does not know by now never starts.
    return cursor === 0 ? ['failed', STOPPED] : ['lost', `${this.machine} no longer has a record of it`];
  }

  private async sendChanges(link: Link): Promise<void> {
    const { records, briefs } = this.services;
    const { runId, taskId, state } = this.run;
    if (isFinal(state) || this.isStarting) return;
    const brief = briefs.latest(taskId);
    if (brief && brief.revision !== this.start?.params.brief?.revision)
      await this.tell(brief.revision, () =>
        link.call('link/brief', { taskId, revision: brief.revision, text: briefs.textOf(brief) }),
      );
    for (const message of records.pendingMessages(runId)) {
      if (message.deliveryState === 'recorded' && message.payload !== null)
        await this.tell(message.messageId, () => this.sendMessage(link, message));
    }
  }

  private async sendMessage(link: Link, { runId, messageId, kind, sender, payload, replyTo }: Message): Promise<void> {
    const { records, editors, workspaces } = this.services;
    // An earlier daemon's message can still go, if the journal has the very text that was to be sent.
    const isExact = sender === 'leader' && replyTo === null && !payload!.includes('[REDACTED:');
    const text = this.texts.get(messageId) ?? (isExact ? payload : null);
    try {
      if (!hasOpenTurn(this.run)) await workspaces.push(link, this.run.leaseId!);
      await link.call('link/send', { runId, messageId, kind, text, replyTo });
    } catch (error) {
      if (isUnreachable(error) || this.services.jobs.isStopping) throw error;
      await editors.commit(runId, (editor) => {
        if (records.messages.get(messageId).deliveryState === 'recorded')
          editor.setDelivery(messageId, 'failed', withRemedy(error));
      });
    }
    this.texts.delete(messageId);
  }

  private wait(link: Link): void {
    const { cursor: afterSequence, isOver } = this.table.get(this.runId);
    if (this.waitsOn === link || isOver) return;
    this.waitsOn = link;
    const again = (): void => {
      if (this.waitsOn === link) this.waitsOn = undefined;
      this.passes.request();
    };
    // Two waits at one cursor mean that the first brought nothing, which must not become a tight loop.
    const pause = this.waitedAt === afterSequence ? this.services.clock.sleep(RETRY_MS) : undefined;
    this.waitedAt = afterSequence;
    void Promise.allSettled([link.call('link/events', { runId: this.runId, afterSequence, waits: true }), pause]).then(
      again,
    );
  }

  private retry(error: unknown): void {
    const { links, editors, redactor, jobs, clock, log } = this.services;
    if (jobs.isStopping) return;
    if (!isTransient(error)) log.failure('follow_failed', error);
    // The links say when a machine that is down may be tried again.
    const isDown = links.problemOf(this.machine) !== undefined;
    if (!isDown)
      this.timer = clock.after(Math.min((RETRY_MS / 4) * 2 ** this.failures++, LAST_RETRY_MS), () =>
        this.passes.request(),
      );
    if (!isDown && this.failures < QUIET_FAILURES) return;
    this.problem = messageOf(error);
    const payload = { machine: this.machine, reason: redactor.detail(this.problem) };
    void editors
      .commit(this.runId, (editor) => {
        if (!editor.run.unreachable && !isFinal(editor.run.state)) editor.append({ type: 'machineEvent', payload });
      })
      .then(this.afterPass, (failure: unknown) => log.failure('follow_failed', failure));
  }
}
