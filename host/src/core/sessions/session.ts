import { isFinal, messageOf, RpcError } from '@crewd/protocol';
import type { Timer } from '@crewd/protocol';
import { SerialTask } from '../../system/concurrency.js';
import { FileWatcher } from '../../system/file-watcher.js';
import { DecisionRelay } from '../approvals/decision-relay.js';
import { turnId } from '../journal/records.js';
import { requireCapability } from '../plugins/capabilities.js';
import type { LoadedAdapter } from '../plugins/loaded-adapter.js';
import { PluginError } from '../plugins/plugin-guard.js';
import { hasOpenTurn } from '../runs/state-machine.js';
import { EvidenceReader } from './evidence-reader.js';
import type { SessionStatus } from './evidence-reader.js';
import { Interrupter } from './interrupter.js';
import { trace } from './keeper-client.js';
import type { KeeperClient, MessageText } from './keeper-client.js';
import type { LaunchRecord } from './launches.js';
import type { SessionServices } from './live-worker.js';
import { PromptSender } from './prompt-sender.js';
import { ScreenWatcher } from './screen-watcher.js';
import { TurnTimeouts } from './turn-timeouts.js';

/**
 * How often a session polls, for its deadlines and for missed file events. Evidence and screen changes wake it at once.
 */
const BUSY_TICK_MS = 200;
const IDLE_TICK_MS = 5_000;
const INTERRUPT_TIMEOUT_MS = 15_000;
const RELAY_TIMEOUT_MS = 5_000;
const RELAY_POLL_MS = 25;
/** How long a stop may take: the keeper's grace period for the worker, plus time to report. */
const STOP_TIMEOUT_MS = 7_000;

/**
 * Supervises one live worker. Each part owns its own state, and they take turns in one loop, so none races another:
 * evidence is journaled first, and then the others act on the records.
 */
export class Session {
  private markEnded!: () => void;
  /** Resolves when the worker's processes are gone. */
  readonly ended = new Promise<void>((resolve) => (this.markEnded = resolve));
  private readonly evidence: EvidenceReader;
  private readonly interrupter: Interrupter;
  private readonly sender: PromptSender;
  private readonly relay: DecisionRelay;
  private readonly timeouts: TurnTimeouts;
  private readonly screen: ScreenWatcher;
  private readonly loop = new SerialTask(
    () => this.tick(),
    (error) => this.recover(error),
  );
  private readonly files = new FileWatcher(() => this.loop.request());
  private timer: Pick<Timer, 'cancel'> | undefined;
  /**
   * `dismissed`: the worker is about to be stopped, and its run is already settled. `stopping`: the worker has been
   * told to exit.
   */
  private phase: 'supervising' | 'dismissed' | 'stopping' = 'supervising';
  private isOver: boolean = false;
  private lastError: string | undefined;

  constructor(
    launch: LaunchRecord,
    private readonly adapter: LoadedAdapter,
    readonly keeper: KeeperClient,
    private readonly services: SessionServices,
  ) {
    const status = (): SessionStatus => ({
      isStopping: this.phase !== 'supervising',
      interruptedTurn: this.interrupter.interruptedTurn,
    });
    const worker = (this.evidence = new EvidenceReader(launch, adapter, keeper, status, services));
    this.interrupter = new Interrupter(worker, services);
    this.sender = new PromptSender(worker, this.interrupter, services);
    this.relay = new DecisionRelay(worker, services);
    this.timeouts = new TurnTimeouts(worker, services);
    this.screen = new ScreenWatcher(worker, services);
  }

  get launch(): Readonly<LaunchRecord> {
    return this.evidence.launch;
  }

  /** Resolves once whatever happened before now is journaled. */
  async start(): Promise<void> {
    await this.keeper.follow(this.launch.progress.lastFact, () => this.loop.request());
    void this.keeper.link.closed.then(() => this.loop.request());
    await this.catchUp();
  }

  catchUp(): Promise<void> {
    return this.loop.run();
  }

  restartTimeouts(): void {
    this.timeouts.restart();
  }

  /** Gives the keeper a message's exact text, and then has `record` store the message. */
  async post<Value>(message: MessageText, secrets: string[], record: () => Promise<Value>): Promise<Value> {
    await this.keeper.hold(message, secrets).catch(() => {
      throw new RpcError('no_live_worker', `the worker of run ${this.launch.runId} has just gone`, 'Try again.');
    });
    try {
      return await record();
    } catch (error) {
      this.keeper.forget(message.messageId);
      throw error;
    } finally {
      this.loop.request();
    }
  }

  /** Resolves once the turn in progress, or the one that a waiting message is about to start, has settled. */
  async interruptTurn(): Promise<void> {
    const { runId, effective } = this.launch;
    const { records, watcher } = this.services;
    requireCapability(effective, 'steering', ['activeTurn'], 'interrupt a turn');
    const run = records.runs.get(runId);
    if (!hasOpenTurn(run) && records.pendingMessages(runId).length === 0) return;
    const turn = hasOpenTurn(run) ? run.turns : run.turns + 1;
    this.interrupter.request(turn);
    this.loop.request();
    const hasSettled = (): boolean =>
      isFinal(records.runs.get(runId).state) || Boolean(records.turns.find(turnId(runId, turn))?.outcome);
    if (await watcher.until(runId, hasSettled, { timeoutMs: INTERRUPT_TIMEOUT_MS })) return;
    this.interrupter.withdraw(turn);
    throw new RpcError(
      'interrupt_failed',
      `${this.adapter.vendor.title} did not stop its turn within ${INTERRUPT_TIMEOUT_MS / 1000} s`,
      `Look at it with \`crewd attach ${runId}\`, or end it with \`crewd cancel ${runId}\`.`,
    );
  }

  /** Whether a stored decision reached the vendor in good time. If not, the session goes on trying. */
  async relayDecision(approvalId: string): Promise<boolean> {
    const isSettled = (): boolean =>
      this.relay.hasRelayed(approvalId) ||
      this.isOver ||
      !Object.values(this.launch.tracking.approvals).includes(approvalId);
    await this.loop.run();
    await this.services.clock.until(isSettled, { timeoutMs: RELAY_TIMEOUT_MS, everyMs: RELAY_POLL_MS });
    return this.relay.hasRelayed(approvalId);
  }

  /** Stops the worker because the daemon stops. A waiting run stays open, for its next message to resume. */
  async release(reason: string): Promise<void> {
    const { editors, log } = this.services;
    await this.catchUp();
    if (this.phase === 'supervising') this.phase = 'dismissed';
    // The run is settled first, or a vendor that reports being stopped as an interrupt would leave it waiting.
    await editors
      .commit(this.launch.runId, (editor) => editor.releaseWorker(reason))
      .catch((error: unknown) => log.failure('stop_not_journaled', error));
    await this.stop();
  }

  /** Ends the worker's whole process tree, by force if its keeper does not. */
  async stop(): Promise<void> {
    const force = this.services.clock.after(STOP_TIMEOUT_MS, () => void this.finish());
    if (this.phase !== 'stopping') this.askToExit().catch((error: unknown) => this.logOnce(error));
    this.phase = 'stopping';
    await this.ended;
    force.cancel();
  }

  /** Stops supervising at a point where nothing is half done, and leaves the worker running for the next daemon. */
  async detach(): Promise<void> {
    await this.loop.run();
    if (this.phase === 'stopping' || this.isOver) return this.ended;
    this.isOver = true;
    await this.loop.run();
    this.timer?.cancel();
    this.files.watchOnly([]);
    return this.keeper.link.close();
  }

  private async askToExit(): Promise<void> {
    trace(this.launch, { kind: 'stop' });
    try {
      await this.keeper.act({ kind: 'exit' }, this.adapter.actionsTo('exit', this.evidence.adapterState));
    } finally {
      await this.keeper.link.call('stop');
    }
  }

  private async tick(): Promise<void> {
    if (this.isOver) return;
    this.timer?.cancel();
    // The watch begins before the read, so that no write falls between the two.
    this.files.watchOnly(this.evidence.followedPaths);
    await this.evidence.drain();
    if (!this.launch.live) {
      await this.finish();
      return;
    }
    const isWatched = this.files.watchOnly(this.evidence.followedPaths);
    const isBusy = await this.advance();
    this.schedule(Math.min(isBusy || !isWatched ? BUSY_TICK_MS : IDLE_TICK_MS, this.evidence.dueInMs));
  }

  /** Lets each part act on what is now known. True while some deadline is running. */
  private async advance(): Promise<boolean> {
    const { runId, effective } = this.launch;
    const { records, panes } = this.services;
    const run = records.runs.get(runId);
    // A policy can end a run from inside the change that records its evidence.
    if (isFinal(run.state) && this.phase !== 'stopping') void this.stop();
    if (this.phase !== 'supervising') return false;
    const pending = records.pendingMessages(runId);
    await this.relay.step();
    await this.sender.step(run, pending);
    const canInterrupt = effective.capabilities.steering === 'activeTurn';
    if (run.state === 'paused' && hasOpenTurn(run) && canInterrupt) this.interrupter.request(run.turns);
    await this.interrupter.step(run);
    await this.timeouts.step(run);
    panes.noteViewers(runId, this.keeper.view.viewers);
    const isMessageWaiting = pending.length > 0;
    await this.screen.step({
      run,
      isMessageWaiting,
      isDraftOurs: this.sender.isSubmitting,
      isAnswering: this.relay.isAnswering,
    });
    return !run.flags.turnSettled || run.flags.childrenActive || isMessageWaiting || this.screen.mayNeedPersonSoon;
  }

  private schedule(delayMs: number): void {
    if (!this.isOver) this.timer = this.services.clock.poll(Math.max(delayMs, 0), () => this.loop.request());
  }

  /** Tries again after a tick has failed, on a full disk say. Nothing is dropped: the keeper still has the evidence. */
  private recover(error: unknown): void {
    if (this.logOnce(error) && error instanceof PluginError) {
      trace(this.launch, { kind: 'pluginFailed', detail: error.message });
      this.services.editors
        .commit(this.launch.runId, (editor) => {
          editor.setHealth(error.message);
          editor.setAttention({ kind: 'stalled', detail: error.message });
        })
        .catch((failure: unknown) => this.logOnce(failure));
    }
    this.schedule(BUSY_TICK_MS);
  }

  /** Logs an error unless it is the last one again, or only says that the keeper has gone. True if it was logged. */
  private logOnce(error: unknown): boolean {
    if (messageOf(error) === this.lastError || this.keeper.link.isClosed) return false;
    this.lastError = messageOf(error);
    this.services.log.failure('supervision_failed', error);
    return true;
  }

  private async finish(): Promise<void> {
    if (this.isOver) return;
    this.isOver = true;
    this.timer?.cancel();
    this.files.watchOnly([]);
    const { launch } = this;
    const { link, keeperProcess, workerProcess } = this.keeper;
    const { clock, keepers, log } = this.services;
    // A keeper leaves by itself once it is told that its last fact is stored.
    if (!launch.live) await clock.waitAtMost(STOP_TIMEOUT_MS, link.closed);
    await keepers
      .cleanUp({ ...launch, process: workerProcess }, keeperProcess)
      .catch((error: unknown) => log.failure('cleanup_failed', error));
    link.close();
    if (launch.live) await this.evidence.drain().catch((error: unknown) => log.failure('exit_not_journaled', error));
    this.markEnded();
  }
}
