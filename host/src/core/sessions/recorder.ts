import { isDeepStrictEqual } from 'node:util';
import { isFinal } from '@crewd/protocol';
import type { Message } from '@crewd/protocol';
import type { WorkerExit } from '@crewd/protocol/keeper';
import type { Decision, Observation } from '@crewd/protocol/plugin';
import { recordViolation } from '../approvals/quarantine.js';
import { RequestRecorder } from '../approvals/request-recorder.js';
import type { RunEditor } from '../runs/run-editor.js';
import { hasOpenTurn, judgeExit } from '../runs/state-machine.js';
import type { LaunchRecord, TurnTracking } from './launches.js';
import type { LiveWorker, SessionServices } from './live-worker.js';
import { findOn, isReceiptFor, lastLinesOn } from './text-matching.js';

/** What an adapter observed, or the keeper itself saw. */
export type Observed =
  | Exclude<Observation, { type: 'follow' | 'unfollow' }>
  | { type: 'input' }
  | { type: 'pluginFailed'; detail: string }
  | { type: 'answer'; approvalId: string; decision: Decision }
  | { type: 'silence'; until: number; interruptedTurn: number | undefined }
  | { type: 'exit'; status: WorkerExit };

type Seen<Type extends Observed['type']> = Extract<Observed, { type: Type }>;

/**
 * How long a turn stays open after its last subagent ends. A vendor wakes its main agent at once, but lags in writing
 * that down.
 */
const WAKE_UP_MS = 1_500;

function joinTextParts(observations: Observed[]): Observed[] {
  const joined: Observed[] = [];
  for (const observation of observations) {
    const last = joined.at(-1);
    if (
      observation.type === 'text' &&
      last?.type === 'text' &&
      observation.partOf &&
      observation.partOf === last.partOf
    ) {
      joined[joined.length - 1] = { ...last, text: last.text + observation.text };
    } else {
      joined.push(observation);
    }
  }
  return joined;
}

/** Turns observations into a run's events, inside the change that stores their progress. */
export class Recorder {
  private readonly requests = new RequestRecorder(this.worker, this.services);

  constructor(
    private readonly worker: LiveWorker,
    private readonly services: SessionServices,
  ) {}

  /** Loads what `record` needs for these observations. */
  async loadFor(observations: Observed[]): Promise<void> {
    if (observations.some(({ type }) => type === 'approvalWanted')) await this.requests.loadParser();
  }

  /** Journals the observations, and updates `launch` to match. */
  record(editor: RunEditor, launch: LaunchRecord, observations: Observed[]): void {
    let usage: Seen<'usage'>[] = [];
    // Usage is reported once for each segment of a turn, and always before that turn's end.
    let segment: Observed[] = [];
    const recordSegment = (): void => {
      for (const observation of joinTextParts(segment)) this.recordOne(editor, launch, observation);
      this.services.usage.report(editor, usage);
      if (usage.length > 0) editor.pauseIfOverBudget();
      [segment, usage] = [[], []];
    };
    for (const observation of observations) {
      if (observation.type === 'turnEnded' || observation.type === 'silence' || observation.type === 'exit')
        recordSegment();
      if (observation.type !== 'usage') segment.push(observation);
      else if (launch.effective.capabilities.usage !== 'none') usage.push(observation);
    }
    recordSegment();
  }

  private recordOne(editor: RunEditor, launch: LaunchRecord, observation: Observed): void {
    if (observation.type === 'exit') return this.recordExit(editor, launch, observation.status);
    if (isFinal(editor.run.state)) return undefined;
    const { tracking } = launch;
    switch (observation.type) {
      case 'ready':
        return this.recordReady(editor, tracking);
      case 'session':
        if (editor.run.vendorSessionId === observation.sessionId) return undefined;
        return editor.append({
          type: 'adapterVendorSessionEvent',
          payload: { vendorSessionId: observation.sessionId },
        });
      case 'delivery':
        return this.recordDelivery(editor, tracking, observation);
      case 'unusable':
        return editor.end(
          'failed',
          `${this.worker.adapter.vendor.title} cannot run as it is set up: ${observation.detail}`,
        );
      case 'promptSubmitted':
        tracking.submittedId = this.deliveredMessage()?.messageId;
        return undefined;
      case 'promptRefused':
        return this.recordRefusal(editor, tracking, observation);
      case 'promptReceived':
        this.releaseHeldEnd(editor, tracking);
        return this.recordReceipt(editor, tracking, observation);
      case 'turnStarted':
        tracking.heldEnd = null;
        return hasOpenTurn(editor.run) ? undefined : editor.startTurn('vendorInitiated');
      case 'silence':
        return this.recordSilence(editor, tracking, observation);
      case 'text':
        return this.recordText(editor, tracking, observation.text);
      case 'toolStarted':
      case 'toolEnded':
        return this.recordTool(editor, tracking, observation);
      case 'approvalWanted':
        return this.requests.record(editor, launch, observation);
      case 'approvalClosed':
        return this.recordApprovalClosed(editor, tracking, observation);
      case 'subagentStarted':
      case 'subagentEnded':
        return this.recordSubagent(editor, launch, observation);
      case 'turnEnded':
        return this.recordTurnEnd(editor, tracking, observation);
      case 'unreadable':
        tracking.hadUnreadable = true;
        return editor.setHealth(observation.detail);
      case 'pluginFailed':
        return this.recordPluginFailure(editor, tracking, observation.detail);
      case 'answer':
        return this.recordAnswer(editor, observation);
      case 'input':
        return this.recordInput(editor);
      case 'usage':
        return undefined;
    }
  }

  private recordReady(editor: RunEditor, tracking: TurnTracking): void {
    tracking.ready = true;
    if (editor.run.state !== 'starting' || this.services.records.pendingMessages(this.worker.runId).length > 0) return;
    editor.moveTo('working');
    editor.moveTo('waitingUser', 'the worker is ready, and has no prompt');
  }

  /** Notes that the adapter failed on some evidence. A run that has done nothing yet, and now may never, fails at once. */
  private recordPluginFailure(editor: RunEditor, tracking: TurnTracking, detail: string): void {
    tracking.hadUnreadable = true;
    tracking.pluginFailure = this.services.redactor.detail(detail);
    editor.setHealth(detail);
    if (editor.run.state === 'starting' && !tracking.ready) editor.end('failed', detail);
  }

  private recordDelivery(editor: RunEditor, tracking: TurnTracking, { via, reason }: Seen<'delivery'>): void {
    tracking.hasChannel = via === 'channel';
    const payload = { via, reason: this.services.redactor.detail(reason) };
    if (!isDeepStrictEqual(payload, editor.run.delivery)) editor.append({ type: 'adapterDeliveryEvent', payload });
  }

  /** The message that the vendor has been handed, and has not confirmed. */
  private deliveredMessage(): Message | undefined {
    return this.services.records
      .pendingMessages(this.worker.runId)
      .find(({ messageId }) => this.worker.keeper.hasDone({ kind: 'deliver', messageId }));
  }

  private recordRefusal(editor: RunEditor, tracking: TurnTracking, refusal: Seen<'promptRefused'>): void {
    const messageId = this.deliveredMessage()?.messageId;
    if (messageId === undefined || (refusal.messageId !== undefined && refusal.messageId !== messageId)) return;
    const reason = findOn(this.worker.keeper.view.screen, refusal.reasonOnScreen);
    editor.refuseMessage(messageId, reason ? `${refusal.detail}: ${reason}` : refusal.detail);
    const edits = this.worker.keeper.editsAt({ kind: 'deliver', messageId })!;
    tracking.ownPrompt = refusal.promptRestored ? { edits, isRestored: true, messageId } : null;
  }

  private recordReceipt(
    editor: RunEditor,
    tracking: TurnTracking,
    { text: received, messageId: named }: Seen<'promptReceived'>,
  ): void {
    // Until a person has typed, a prompt can only be the one that Crew delivered, however the vendor rewrote it.
    const isOnlyCandidate = (messageId: string): boolean =>
      this.worker.keeper.view.edits === 0 && this.worker.keeper.hasDone({ kind: 'deliver', messageId });
    const matching = [...this.worker.keeper.heldTexts]
      .filter(([messageId, text]) =>
        named === undefined
          ? isReceiptFor(received, messageId, text) || isOnlyCandidate(messageId)
          : named === messageId,
      )
      .flatMap(([messageId]) => this.services.records.messages.find(messageId) ?? []);
    const message =
      matching.find(({ deliveryState }) => deliveryState === 'sent') ??
      matching.findLast(({ deliveryState }) => deliveryState === 'unknown');
    tracking.pluginFailure = undefined;
    if (!hasOpenTurn(editor.run)) editor.startTurn(message ? 'followUpMessage' : 'realUserTurn');
    if (message) editor.setDelivery(message.messageId, 'acknowledged');
    const edits = message && this.worker.keeper.editsAt({ kind: 'deliver', messageId: message.messageId });
    tracking.ownPrompt = edits === undefined ? null : { edits, isRestored: false };
  }

  private recordText(editor: RunEditor, tracking: TurnTracking, said: string): void {
    if (said.trim() === '') return;
    tracking.pluginFailure = undefined;
    const { text, count, isCut } = this.services.redactor.counted(said);
    const changes = { ...(count > 0 && { redactions: count }), ...(isCut && { isCut }) };
    const payload = { kind: 'adapterMessageFinal', role: 'assistant', text, ...changes } as const;
    editor.append({ type: 'adapterMessageEvent', payload });
  }

  private recordTool(editor: RunEditor, { tools }: TurnTracking, observation: Seen<'toolStarted' | 'toolEnded'>): void {
    const toolCallId = this.services.redactor.id(observation.callId);
    const isStart = observation.type === 'toolStarted';
    if (isStart) tools[toolCallId] = this.services.redactor.detail(observation.name);
    const name = Object.hasOwn(tools, toolCallId) ? tools[toolCallId]! : this.services.redactor.detail('unknown');
    if (!isStart) delete tools[toolCallId];
    const summary = isStart && this.requests.summarize(editor.run, observation.name, observation.detail ?? '');
    editor.append({
      type: 'adapterToolEvent',
      payload: {
        kind: isStart ? 'adapterToolStarted' : 'adapterToolResult',
        toolCallId,
        name,
        ok: isStart ? null : observation.ok,
        detail: observation.detail === undefined ? null : this.services.redactor.detail(observation.detail),
        ...(summary && { summary }),
      },
    });
  }

  private recordApprovalClosed(
    editor: RunEditor,
    tracking: TurnTracking,
    { key, decision }: Seen<'approvalClosed'>,
  ): void {
    tracking.wantedInFull &&= tracking.wantedInFull.filter((each) => each !== key);
    if (!Object.hasOwn(tracking.approvals, key)) return;
    const approval = this.services.records.approvals.get(tracking.approvals[key]!);
    delete tracking.approvals[key];
    if (approval.decidedAt !== null) return;
    const verdict = decision
      ? ({ decision, decidedBy: 'human', reason: 'answered in the pane' } as const)
      : ({ decision: null, decidedBy: 'vendor', reason: 'the vendor no longer waits for it' } as const);
    editor.closeApproval(approval, verdict);
  }

  private recordAnswer(editor: RunEditor, { approvalId, decision }: Seen<'answer'>): void {
    const approval = this.services.records.approvals.get(approvalId);
    if (approval.decidedAt !== null) return;
    // The pane showed only the journaled part of the request.
    const verdict = approval.isCut
      ? ({ decision: 'deny', reason: 'it is too long to be shown whole' } as const)
      : { decision };
    editor.closeApproval(approval, { ...verdict, decidedBy: 'human' });
  }

  private recordSubagent(
    editor: RunEditor,
    { tracking, subagents: policy }: LaunchRecord,
    observation: Seen<'subagentStarted' | 'subagentEnded'>,
  ): void {
    const vendorChildId = this.services.redactor.id(observation.id);
    if (observation.type === 'subagentEnded') {
      tracking.subagents = tracking.subagents.filter((id) => id !== vendorChildId);
    } else if (!tracking.subagents.includes(vendorChildId)) {
      tracking.subagents.push(vendorChildId);
      editor.append({
        type: 'adapterNestedWorkerEvent',
        payload: { kind: 'adapterNestedWorkerObserved', vendorChildId },
      });
      if (policy !== 'allow') recordViolation(editor, policy, vendorChildId);
    }
    editor.setFlags({ childrenActive: tracking.subagents.length > 0 && !isFinal(editor.run.state) });
    if (tracking.heldEnd) this.holdEnd(tracking);
  }

  private holdEnd(tracking: TurnTracking): void {
    tracking.heldEnd = { settleAt: tracking.subagents.length > 0 ? null : this.services.clock.date() + WAKE_UP_MS };
  }

  private recordSilence(editor: RunEditor, tracking: TurnTracking, { until, interruptedTurn }: Seen<'silence'>): void {
    if (tracking.heldEnd && interruptedTurn === editor.run.turns)
      this.recordTurnEnd(editor, tracking, { type: 'turnEnded', outcome: 'interrupted' });
    else if (until >= (tracking.heldEnd?.settleAt ?? Infinity)) this.releaseHeldEnd(editor, tracking);
  }

  private releaseHeldEnd(editor: RunEditor, tracking: TurnTracking): void {
    if (tracking.heldEnd) this.recordTurnEnd(editor, tracking, { type: 'turnEnded', outcome: 'normal' });
  }

  private recordTurnEnd(editor: RunEditor, tracking: TurnTracking, ending: Seen<'turnEnded'>): void {
    const { outcome, detail, promptRestored, afterSubagents, resetsAt } = ending;
    tracking.heldEnd = null;
    if (!hasOpenTurn(editor.run)) return;
    if (afterSubagents && outcome === 'normal') return this.holdEnd(tracking);
    tracking.tools = {};
    for (const [key, approvalId] of Object.entries(tracking.approvals)) {
      const wasAnswered = this.worker.keeper.hasDone({ kind: 'answer', approvalId, attempt: 0 });
      if (wasAnswered) delete tracking.approvals[key];
    }
    tracking.ownPrompt = promptRestored && tracking.ownPrompt ? { ...tracking.ownPrompt, isRestored: true } : null;
    // Marks the run healthy again after a turn that ended in an answer, with no unreadable evidence.
    if (outcome === 'normal' && editor.lastTurn?.lastText && !tracking.hadUnreadable) editor.setHealth(null);
    // The evidence that the adapter failed on may have been the answer, so an earlier text must not pass for it.
    const { pluginFailure } = tracking;
    [tracking.hadUnreadable, tracking.pluginFailure] = [false, undefined];
    if (outcome === 'normal' && pluginFailure) return editor.settleTurn('unreadable', pluginFailure);
    const { state, reason } = editor.run;
    editor.settleTurn(
      outcome,
      detail ?? (outcome === 'interrupted' && state === 'paused' ? reason! : undefined),
      outcome === 'quota' && resetsAt !== undefined ? new Date(resetsAt).toISOString() : undefined,
    );
  }

  private recordInput(editor: RunEditor): void {
    const { backend = null, paneRef = null } = editor.run.pane ?? {};
    editor.append({ type: 'outOfBandInput', payload: { backend, paneRef } });
    editor.setFlags({ needsReconciliation: true });
  }

  private recordExit(editor: RunEditor, launch: LaunchRecord, { exitCode, signal, stopped }: WorkerExit): void {
    launch.live = false;
    editor.recordWorkerGone({ pid: this.worker.keeper.workerProcess.pid, exitCode, signal });
    const { state: current, turns } = editor.run;
    if (isFinal(current)) return;
    if (stopped) return editor.releaseWorker('the worker was stopped');
    const { state, reason } = judgeExit({ exitCode, signal, turns, lastOutcome: editor.lastTurn?.outcome ?? null });
    // Quotes the screen only if the vendor never got ready. It then shows the vendor's error, and none of the
    // conversation.
    const screenTail = launch.tracking.ready ? '' : lastLinesOn(this.worker.keeper.view.screen);
    return editor.end(state, screenTail ? `${reason}: ${screenTail}` : reason);
  }
}
