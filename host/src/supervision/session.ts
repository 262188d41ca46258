import { setTimeout as sleep } from 'node:timers/promises';
import { clock, isFinal, messageOf, RpcError, withinTime } from '@crewd/protocol';
import { injectable } from 'tsyringe';
import { Log } from '../journal/log.js';
import { Records, turnId } from '../journal/records.js';
import { PaneFollower } from '../panes/pane-follower.js';
import { PluginError } from '../plugins/plugin-guard.js';
import { requireCapability } from '../plugins/standing.js';
import { RunEditors } from '../runs/run-editor.js';
import { RunWatcher } from '../runs/run-watcher.js';
import { hasOpenTurn } from '../runs/state-machine.js';
import { SerialTask } from '../system/serial-task.js';
import { FileWatcher } from '../tailing/file-watcher.js';
import { Clocks } from './clocks.js';
import { Courier } from './courier.js';
import { DecisionRelay } from './decision-relay.js';
import { EvidencePump } from './evidence-pump.js';
import { Interrupter } from './interrupter.js';
import { LiveWorker } from './live-worker.js';
import { Lookout } from './lookout.js';
import { removeRemains } from './remains.js';
import { trace } from './trace.js';

/** Evidence and the screen wake a session at once. These are for its deadlines, and for a missed file event. */
const BUSY_TICK_MS = 200;
const IDLE_TICK_MS = 5_000;
const INTERRUPT_TIMEOUT_MS = 15_000;
const RELAY_TIMEOUT_MS = 5_000;
const RELAY_POLL_MS = 25;
/** The keeper's own grace for the worker, and time to report. */
const STOP_TIMEOUT_MS = 7_000;

export interface Letter {
  messageId: string;
  text: string;
}

export type SessionFactory = (worker: LiveWorker) => Session;

/** Injects a `SessionFactory`. */
export const SESSION_FACTORY = Symbol('SessionFactory');

/** Supervises one live worker. Its parts take turns in one loop, so none of them races another. */
@injectable()
export class Session {
  private markEnded!: () => void;
  /** Resolves when the worker's processes are gone. */
  readonly ended = new Promise<void>((resolve) => (this.markEnded = resolve));
  private readonly loop = new SerialTask(
    () => this.tick(),
    (error) => this.recover(error),
  );
  private readonly files = new FileWatcher(() => this.loop.request());
  private timer: NodeJS.Timeout | undefined;
  private isStopping: boolean = false;
  private isOver: boolean = false;
  private lastError: string | undefined;

  constructor(
    readonly worker: LiveWorker,
    readonly clocks: Clocks,
    private readonly pump: EvidencePump,
    private readonly courier: Courier,
    private readonly interrupter: Interrupter,
    private readonly relay: DecisionRelay,
    private readonly lookout: Lookout,
    private readonly records: Records,
    private readonly editors: RunEditors,
    private readonly watcher: RunWatcher,
    private readonly panes: PaneFollower,
    private readonly log: Log,
  ) {}

  /** Resolves once whatever happened before now is journaled. */
  async start(): Promise<void> {
    await this.worker.follow(() => this.loop.request());
    void this.worker.link.closed.then(() => this.loop.request());
    await this.catchUp();
  }

  catchUp(): Promise<void> {
    return this.loop.run();
  }

  /** The keeper has the exact text before `record` stores the message, and so before the sender is answered. */
  async post<Value>({ messageId, text }: Letter, secrets: string[], record: () => Promise<Value>): Promise<Value> {
    await this.worker.link.call('hold', { messageId, text, secrets }).catch(() => {
      throw new RpcError('invalid_params', `the worker of run ${this.worker.runId} has just gone`, 'Try again.');
    });
    this.worker.outbox.set(messageId, text);
    try {
      return await record();
    } catch (error) {
      this.worker.forget(messageId);
      throw error;
    } finally {
      this.loop.request();
    }
  }

  /** Resolves once the turn in progress, or the one that a waiting message is about to start, has settled. */
  async interruptTurn(): Promise<void> {
    const { runId, adapter, record } = this.worker;
    requireCapability(record.standing, 'steering', ['activeTurn'], 'interrupt a turn');
    const run = this.records.runs.get(runId);
    if (!hasOpenTurn(run) && this.records.pendingMessages(runId).length === 0) return;
    const turn = hasOpenTurn(run) ? run.turns : run.turns + 1;
    this.interrupter.want(turn);
    this.loop.request();
    const hasSettled = (): boolean =>
      isFinal(this.records.runs.get(runId).state) || Boolean(this.records.turns.find(turnId(runId, turn))?.outcome);
    if (await this.watcher.until(runId, hasSettled, { timeoutMs: INTERRUPT_TIMEOUT_MS })) return;
    this.interrupter.withdraw(turn);
    throw new RpcError(
      'internal_error',
      `${adapter.vendor.title} did not stop its turn within ${INTERRUPT_TIMEOUT_MS / 1000} s`,
      `Look at it with \`crewd attach ${runId}\`, or end it with \`crewd cancel ${runId}\`.`,
    );
  }

  /** Whether a stored decision reached the vendor in good time. If not, the session goes on trying. */
  async relayDecision(approvalId: string): Promise<boolean> {
    const isAwaited = (): boolean =>
      !this.isOver && Object.values(this.worker.record.tally.approvals).includes(approvalId);
    const deadline = clock.now() + RELAY_TIMEOUT_MS;
    await this.loop.run();
    while (!this.relay.hasRelayed(approvalId) && isAwaited() && clock.now() < deadline) await sleep(RELAY_POLL_MS);
    return this.relay.hasRelayed(approvalId);
  }

  /** Ends the worker's whole process tree, by force if its keeper does not. */
  async stop(): Promise<void> {
    const { worker } = this;
    const force = clock.after(STOP_TIMEOUT_MS, () => void this.finish());
    const ask = async (): Promise<void> => {
      trace(worker.record, { kind: 'stop' });
      try {
        await worker.act('exit', worker.adapter.actionsTo('exit', worker.state));
      } finally {
        await worker.link.call('stop');
      }
    };
    if (!this.isStopping) ask().catch((error: unknown) => this.note(error));
    this.isStopping = worker.isDismissed = true;
    await this.ended;
    force.cancel();
  }

  /** Stops supervising at a point where nothing is half done, and leaves the worker running for the next daemon. */
  async letGo(): Promise<void> {
    await this.loop.run();
    if (this.isStopping || this.isOver) return this.ended;
    this.isOver = true;
    await this.loop.run();
    clearTimeout(this.timer);
    this.files.watchOnly([]);
    return this.worker.link.close();
  }

  private async tick(): Promise<void> {
    if (this.isOver) return;
    clearTimeout(this.timer);
    // Before reading, so that no write falls between the read and the watch.
    this.files.watchOnly(this.pump.followedPaths);
    await this.pump.drain();
    if (!this.worker.record.live) {
      await this.finish();
      return;
    }
    const isWatched = this.files.watchOnly(this.pump.followedPaths);
    const isBusy = await this.steer();
    this.schedule(Math.min(isBusy || !isWatched ? BUSY_TICK_MS : IDLE_TICK_MS, this.pump.dueInMs));
  }

  /** Acts on what is now known. True while some deadline is running. */
  private async steer(): Promise<boolean> {
    const { runId } = this.worker;
    const run = this.records.runs.get(runId);
    // A policy can end a run from inside the change that records its evidence.
    if (isFinal(run.state) && !this.isStopping) void this.stop();
    if (this.worker.isDismissed) return false;
    const pending = this.records.pendingMessages(runId);
    await this.relay.step();
    await this.courier.step(run, pending);
    const canInterrupt = this.worker.record.standing.capabilities.steering === 'activeTurn';
    if (run.state === 'paused' && hasOpenTurn(run) && canInterrupt) this.interrupter.want(run.turns);
    await this.interrupter.step(run);
    await this.clocks.step(run);
    const isDraftOurs = this.courier.isSubmitting;
    this.panes.noteViewers(runId, this.worker.view.viewers);
    await this.lookout.step({
      run,
      isMessageWaiting: pending.length > 0,
      isDraftOurs,
      isAnswering: this.relay.isAnswering,
    });
    return !run.flags.turnSettled || run.flags.childrenActive || pending.length > 0 || this.lookout.isWary;
  }

  private schedule(delayMs: number): void {
    if (!this.isOver) this.timer = setTimeout(() => this.loop.request(), Math.max(delayMs, 0));
  }

  /** Nothing is dropped when a tick fails, on a full disk say: the evidence is still there for the next. */
  private recover(error: unknown): void {
    if (this.note(error) && error instanceof PluginError) {
      const concern = { kind: 'stalled', detail: error.message } as const;
      this.editors
        .commit(this.worker.runId, (editor) => {
          editor.setHealth(error.message);
          editor.setConcern(concern);
        })
        .catch((failure: unknown) => this.note(failure));
    }
    this.schedule(BUSY_TICK_MS);
  }

  /** Logs an error unless it is the last one again, or only says that the keeper has gone. */
  private note(error: unknown): boolean {
    if (messageOf(error) === this.lastError || this.worker.link.isClosed) return false;
    this.lastError = messageOf(error);
    this.log.failure('supervision_failed', error);
    return true;
  }

  private async finish(): Promise<void> {
    if (this.isOver) return;
    this.isOver = true;
    clearTimeout(this.timer);
    this.files.watchOnly([]);
    const { record, link, keeper, process } = this.worker;
    // A keeper that has been told its last fact is stored leaves by itself.
    if (!record.live) await withinTime(STOP_TIMEOUT_MS, link.closed, () => undefined);
    await removeRemains({ ...record, process }, keeper).catch((error: unknown) =>
      this.log.failure('cleanup_failed', error),
    );
    link.close();
    if (record.live) await this.pump.drain().catch((error: unknown) => this.log.failure('exit_not_journaled', error));
    this.markEnded();
  }
}
