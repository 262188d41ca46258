import { isDeepStrictEqual } from 'node:util';
import { costOf, describeCost, isFinal, RpcError } from '@crewd/protocol';
import type {
  Approval,
  CrewEvent,
  DeliveryState,
  EventPayload,
  FinalState,
  MessageContent,
  Question,
  Run,
  RunFlags,
  RunState,
  SettledOutcome,
} from '@crewd/protocol';
import { Clock } from '../../system/clock.js';
import { service } from '../../system/injection.js';
import { Hooks } from '../hooks.js';
import { Journal } from '../journal/journal.js';
import type { Change, Subject } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import type { Turn } from '../journal/records.js';
import { Redactor } from '../journal/redactor.js';
import { clipRequest, mostUrgent, screenAttentionOf } from './attention.js';
import type { ScreenAttention } from './attention.js';
import { canMove, hasOpenTurn, hasUnknownCost, isOverTokens, tokensUsed } from './state-machine.js';

const DELIVERY_EVENTS: Record<Exclude<DeliveryState, 'recorded'>, EventPayload<'messageEvent'>['kind']> = {
  sent: 'messageSent',
  acknowledged: 'messageAcknowledged',
  failed: 'messageFailed',
  unknown: 'messageFailed',
};

const QUESTION_EVENTS: Record<Question['state'], EventPayload<'questionEvent'>['kind']> = {
  open: 'questionReopened',
  submitted: 'questionAnswered',
  applied: 'questionApplied',
  closed: 'questionClosed',
};

export type Verdict = Pick<Approval, 'decision' | 'decidedBy' | 'alwaysHash'> & { reason?: string };

/** Edits one run inside one change. Each step of a run's life is a method here, and leaves the run consistent. */
export class RunEditor {
  private readonly subject: Subject;

  constructor(
    readonly change: Change,
    private readonly ids: Pick<Run, 'runId' | 'taskId' | 'workerId'>,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly hooks: Hooks,
    private readonly clock: Clock,
  ) {
    const { runId, taskId, workerId } = ids;
    this.subject = { runId, taskId, workerId, parentWorkerId: records.workers.get(workerId).parentWorkerId };
  }

  get run(): Run {
    return this.records.runs.get(this.ids.runId);
  }

  get lastTurn(): Turn | undefined {
    return this.records.lastTurnOf(this.run);
  }

  requireOpen(): Run {
    const { runId, state } = this.run;
    if (!isFinal(state)) return this.run;
    throw new RpcError('illegal_transition', `run ${runId} has ended (state: ${state})`, 'Start another run.', {
      code: 'run_ended',
    });
  }

  append(event: CrewEvent): void {
    this.change.append(this.subject, event);
  }

  moveTo(state: RunState, reason?: string, start?: Pick<EventPayload<'runEvent'>, 'workspace' | 'port'>): void {
    const { runId, state: from } = this.run;
    if (isFinal(from)) {
      const what = { succeeded: 'finished', failed: 'failed', cancelled: 'been cancelled', lost: 'been lost' }[from];
      const details = { runId, code: 'run_ended' };
      throw new RpcError('illegal_transition', `run ${runId} has already ${what}`, 'Nothing was changed.', details);
    }
    if (!canMove(from, state)) {
      const remedy = `Wait for it, or end it with \`crewd cancel ${runId}\`.`;
      throw new RpcError('illegal_transition', `run ${runId} cannot go from ${from} to ${state}`, remedy, { runId });
    }
    const kind = `run${state[0]!.toUpperCase()}${state.slice(1)}` as EventPayload<'runEvent'>['kind'];
    this.append({
      type: 'runEvent',
      payload: { kind, state, ...this.because(reason), ...start },
    });
  }

  setFlags(changes: Partial<RunFlags>): void {
    const { flags } = this.run;
    if (Object.entries(changes).every(([name, value]) => flags[name as keyof RunFlags] === value)) return;
    this.append({ type: 'runFlagsEvent', payload: { flags: { ...flags, ...changes } } });
  }

  /** Sets the run's protocol problem, or null for none. An event is journaled only when the health changes. */
  setHealth(problem: string | null): void {
    if (this.run.flags.protocolUnhealthy === (problem !== null)) return;
    const detail = problem === null ? null : this.redactor.detail(problem);
    this.append({ type: 'adapterProtocolHealthEvent', payload: { healthy: problem === null, detail } });
    this.setFlags({ protocolUnhealthy: problem !== null });
  }

  startTurn(cause: EventPayload<'runResumed'>['cause']): void {
    const { turns } = this.run;
    if (turns > 0) this.append({ type: 'runResumed', payload: { cause } });
    this.append({ type: 'runTurnStarted', payload: { turn: turns + 1 } });
    this.setFlags({ turnSettled: false });
    this.refreshState();
  }

  settleTurn(outcome: SettledOutcome, reason?: string, quotaResetsAt?: string): void {
    const payload = { outcome, turn: this.run.turns, ...this.because(reason), ...(quotaResetsAt && { quotaResetsAt }) };
    this.append({ type: 'adapterTurnEvent', payload });
    this.setFlags({ turnSettled: true });
    this.refreshState();
    if (outcome === 'normal') this.pauseIfCostUnknown();
  }

  /** Pauses a run that is over its tokens or its cost. Its session then interrupts the turn and holds its messages. */
  pauseIfOverBudget(): void {
    const { run } = this;
    if (!canMove(run.state, 'paused')) return;
    const [cost, limitUsd] = [costOf(run), run.costLimitUsd];
    if (isOverTokens(run)) {
      const [used, limit] = [tokensUsed(run), run.tokenLimit!];
      this.append({ type: 'budgetExceeded', payload: { used, limit } });
      this.pause(`it has used ${used} tokens, and its cap is ${limit}`);
    } else if (cost && limitUsd !== undefined && cost.usd > limitUsd) {
      this.append({ type: 'costLimitExceeded', payload: { usedUsd: cost.usd, limitUsd } });
      const cap = describeCost({ usd: limitUsd, isEstimate: false });
      this.pause(`it has cost ${describeCost(cost)}, and its cap is ${cap}`);
    }
  }

  /** Pauses a run that has a cost limit and no known cost, since it could otherwise spend any amount. */
  pauseIfCostUnknown(): void {
    const { run } = this;
    if (run.costLimitUsd === undefined || !hasUnknownCost(run) || !canMove(run.state, 'paused')) return;
    this.pause('limits.maxCostPerRun needs a price for its model; set the one that `crewd cost` asks for');
  }

  unpause(): void {
    this.moveTo(hasOpenTurn(this.run) ? 'working' : 'waitingUser');
    this.refreshState();
  }

  recordMessage(messageId: string, message: MessageContent): void {
    const payload = { kind: 'messageRecorded' as const, messageId, deliveryState: 'recorded' as const, message };
    this.append({ type: 'messageEvent', payload });
  }

  setDelivery(messageId: string, deliveryState: keyof typeof DELIVERY_EVENTS, reason?: string): void {
    const { direction, replyTo, turn: known } = this.records.messages.get(messageId);
    const turn = deliveryState === 'acknowledged' || direction === 'toLeader' ? { turn: known ?? this.run.turns } : {};
    const kind = DELIVERY_EVENTS[deliveryState];
    this.append({
      type: 'messageEvent',
      payload: { kind, messageId, deliveryState, ...turn, ...this.because(reason) },
    });
    if (kind === 'messageFailed' && replyTo !== null) this.reopenQuestion(replyTo, messageId);
  }

  /**
   * Records that the vendor refused a message. A run that has had no turn then waits for another message, and does not
   * count as busy.
   */
  refuseMessage(messageId: string, reason: string): void {
    this.setDelivery(messageId, 'failed', reason);
    this.append({ type: 'adapterRefusalEvent', payload: { messageId, reason: this.redactor.detail(reason) } });
    if (this.run.state === 'starting') {
      this.moveTo('working');
      this.moveTo('waitingUser');
      this.setFlags({ turnSettled: true });
    }
    this.refreshState();
  }

  closeApproval({ approvalId, action }: Approval, { reason, ...verdict }: Verdict): void {
    const payload = { kind: 'approvalDecided' as const, approvalId, action, ...verdict, ...this.because(reason) };
    this.append({ type: 'approvalEvent', payload });
    this.refreshState();
  }

  moveQuestion(asked: Question, state: Question['state'], answerMessageId: string | null = null): void {
    const kind = QUESTION_EVENTS[state];
    this.append({ type: 'questionEvent', payload: { kind, question: { ...asked, state, answerMessageId } } });
    this.refreshState();
  }

  closeQuestions(): void {
    for (const question of this.records.openQuestions(this.ids.runId)) this.moveQuestion(question, 'closed');
  }

  /** Brings state and attention in line with the open turn, and with what is undecided. */
  refreshState(): void {
    const { runId, state: current, turns } = this.run;
    if (isFinal(current)) return;
    if (turns > 0 && current !== 'paused') {
      if (current === 'starting') this.moveTo('working');
      const busy = this.records.pendingApprovals(runId).length === 0 ? 'working' : 'waitingUser';
      const awaitsPeer = this.hooks.call('openRequest', runId)[0] ?? this.records.openQuestions(runId, 'peer')[0];
      const idle = awaitsPeer ? 'waitingPeer' : 'waitingUser';
      const state = hasOpenTurn(this.run) ? busy : idle;
      if (this.run.state !== state) this.moveTo(state);
    }
    this.setAttention(screenAttentionOf(this.run));
  }

  setAttention(onScreen: ScreenAttention | null): void {
    const [request] = this.hooks.call('openRequest', this.ids.runId);
    const urgent = isFinal(this.run.state) ? null : mostUrgent(this.records, this.run, onScreen, request);
    // A request is already redacted, by rules that hide nothing which could run.
    const wanted = urgent && {
      ...urgent,
      detail:
        urgent.kind === 'approval' ? clipRequest(urgent.detail, this.ids.runId) : this.redactor.detail(urgent.detail),
    };
    const { attention: shown } = this.run;
    if (isDeepStrictEqual(wanted && { ...wanted, since: shown?.since }, shown)) return;
    const attention = wanted && { ...wanted, since: this.clock.timestamp() };
    this.append({ type: 'runAttentionEvent', payload: { attention } });
  }

  recordWorkerGone(exit: Omit<EventPayload<'adapterProcessEvent'>, 'kind'>): void {
    this.append({ type: 'adapterProcessEvent', payload: { kind: 'adapterProcessExited', ...exit } });
    this.detachPane();
  }

  detachPane(): void {
    const { pane } = this.run;
    if (pane) this.append({ type: 'displayEvent', payload: { kind: 'displayPaneDetached', ...pane } });
  }

  end(state: FinalState, reason: string): void {
    this.moveTo(state, reason);
    this.dropUnfinished(`the run ended (${state})`);
    // A failed or lost run keeps its questions open, since a later run can continue the work.
    if (state !== 'failed' && state !== 'lost') this.closeQuestions();
    this.hooks.call('runEnded', this.change, this.ids.runId);
  }

  /**
   * Settles a run whose worker was stopped through no fault of its own. A waiting run stays open for its next message
   * to resume; any other fails.
   */
  releaseWorker(reason: string): void {
    const { state } = this.run;
    if (isFinal(state) || this.requeue()) return;
    if (state === 'queued' || state === 'starting' || state === 'working') {
      this.end('failed', reason);
      return;
    }
    if (hasOpenTurn(this.run)) this.settleTurn('interrupted', reason);
    this.dropUnfinished(reason);
  }

  /** Puts a run whose worker has had no prompt back in the queue, if it came from there. False otherwise. */
  requeue(): boolean {
    const { runId, state, adapter, model, permissionMode, priorRunId, tokenLimit, name, title } = this.run;
    const isUnsent = this.records.pendingMessages(runId)[0]?.deliveryState === 'recorded';
    const hasNotBegun = state === 'queued' || (state === 'starting' && isUnsent);
    if (!hasNotBegun || !this.hooks.call('keepsQueued', runId).includes(true)) return false;
    if (state === 'queued') return true;
    const plan = { adapter, model, permissionMode, priorRunId, tokenLimit, name, title };
    this.append({ type: 'runEvent', payload: { kind: 'runQueued', state: 'queued', plan } });
    this.setAttention(null);
    return true;
  }

  private pause(reason: string): void {
    this.moveTo('paused', reason);
    this.refreshState();
  }

  /** Reopens a question to the leader whose answer did not arrive. A peer cannot be asked to answer again. */
  private reopenQuestion(questionId: string, lostAnswerId: string): void {
    const answered = this.records.questions.find(questionId);
    if (answered?.answerMessageId !== lostAnswerId || answered.recipientWorkerId !== null) return;
    if (answered.state === 'submitted') this.moveQuestion(answered, 'open');
  }

  private dropUnfinished(reason: string): void {
    for (const { messageId, deliveryState } of this.records.pendingMessages(this.ids.runId)) {
      this.setDelivery(messageId, deliveryState === 'sent' ? 'unknown' : 'failed', reason);
    }
    for (const approval of this.records.pendingApprovals(this.ids.runId)) {
      this.closeApproval(approval, { decision: null, decidedBy: 'vendor', reason });
    }
    for (const question of this.records.openQuestions(this.ids.runId, 'peer')) this.moveQuestion(question, 'closed');
    this.setFlags({ childrenActive: false });
    this.setAttention(null);
  }

  private because(reason: string | undefined): Pick<EventPayload<'runEvent'>, 'reason'> {
    return reason === undefined ? {} : { reason: this.redactor.detail(reason) };
  }
}

/** Makes a `RunEditor` for a run inside a change. */
@service()
export class RunEditors {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly hooks: Hooks,
    private readonly clock: Clock,
  ) {}

  /** Commits one change to an existing run. */
  commit<Value>(runId: string, work: (editor: RunEditor) => Value): Promise<Value> {
    return this.journal.commit((change) => work(this.open(change, runId)));
  }

  open(change: Change, runId: string): RunEditor {
    return this.editorOf(change, this.records.runs.get(runId));
  }

  queue(
    change: Change,
    ids: Pick<Run, 'runId' | 'taskId' | 'workerId'>,
    plan: EventPayload<'runEvent'>['plan'],
  ): RunEditor {
    const editor = this.editorOf(change, ids);
    editor.append({ type: 'runEvent', payload: { kind: 'runQueued', state: 'queued', plan } });
    return editor;
  }

  private editorOf(change: Change, ids: Pick<Run, 'runId' | 'taskId' | 'workerId'>): RunEditor {
    return new RunEditor(change, ids, this.records, this.redactor, this.hooks, this.clock);
  }
}
