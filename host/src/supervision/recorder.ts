import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { isFinal } from '@crewd/protocol';
import type { WorkerExit } from '@crewd/protocol/keeper';
import type { Message } from '@crewd/protocol';
import type { Decision, Observation } from '@crewd/protocol/plugin';
import { injectable } from 'tsyringe';
import { Records } from '../journal/records.js';
import { Redactor } from '../journal/redactor.js';
import type { LaunchRecord, Tally } from '../launching/launches.js';
import { recordViolation } from '../runs/quarantine.js';
import type { RunEditor } from '../runs/run-editor.js';
import { hasOpenTurn, judgeExit } from '../runs/state-machine.js';
import { findOn, lastLinesOn } from './last-lines.js';
import { LiveWorker } from './live-worker.js';
import { isReceiptFor } from './receipts.js';
import { UsageLedger } from './usage-ledger.js';

/** What an adapter observed, or the keeper itself saw. */
export type Finding =
  | Exclude<Observation, { type: 'follow' | 'unfollow' }>
  | { type: 'input' }
  | { type: 'answer'; approvalId: string; decision: Decision }
  | { type: 'silence'; until: number }
  | { type: 'exit'; status: WorkerExit };

type Found<Type extends Finding['type']> = Extract<Finding, { type: Type }>;

/** A person approves what they read, so an action's arguments get far more room than other details. */
const MAX_APPROVAL_CHARS = 64 * 1024;
/** A vendor that wakes its main agent for a subagent's result does so at once; this covers its lag in writing that. */
const WAKE_UP_MS = 1_500;

function joinTextParts(findings: Finding[]): Finding[] {
  const joined: Finding[] = [];
  for (const finding of findings) {
    const last = joined.at(-1);
    if (finding.type === 'text' && last?.type === 'text' && finding.partOf && finding.partOf === last.partOf) {
      joined[joined.length - 1] = { ...last, text: last.text + finding.text };
    } else {
      joined.push(finding);
    }
  }
  return joined;
}

/** Turns findings into a run's events, inside the change that stores their bookmark. */
@injectable()
export class Recorder {
  constructor(
    private readonly worker: LiveWorker,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly ledger: UsageLedger,
  ) {}

  /** Updates `record` to match. */
  record(editor: RunEditor, record: LaunchRecord, findings: Finding[]): void {
    let usage: Found<'usage'>[] = [];
    // Usage is reported once for each stretch of a turn, and always before that turn's end.
    let stretch: Finding[] = [];
    const recordStretch = (): void => {
      for (const finding of joinTextParts(stretch)) this.recordOne(editor, record, finding);
      this.ledger.report(editor, usage);
      if (usage.length > 0) editor.pauseIfOverBudget();
      [stretch, usage] = [[], []];
    };
    for (const finding of findings) {
      if (finding.type === 'turnEnded' || finding.type === 'silence' || finding.type === 'exit') recordStretch();
      if (finding.type !== 'usage') stretch.push(finding);
      else if (record.standing.capabilities.usage !== 'none') usage.push(finding);
    }
    recordStretch();
  }

  private recordOne(editor: RunEditor, record: LaunchRecord, finding: Finding): void {
    if (finding.type === 'exit') return this.recordExit(editor, record, finding.status);
    if (isFinal(editor.run.state) || this.worker.isDismissed) return undefined;
    const { tally } = record;
    switch (finding.type) {
      case 'ready':
        return this.recordReady(editor, tally);
      case 'session':
        if (editor.run.vendorSessionId === finding.sessionId) return undefined;
        return editor.append({ type: 'adapterVendorSessionEvent', payload: { vendorSessionId: finding.sessionId } });
      case 'delivery':
        return this.recordDelivery(editor, tally, finding);
      case 'unusable':
        return editor.end(
          'failed',
          `${this.worker.adapter.vendor.title} cannot run as it is set up: ${finding.detail}`,
        );
      case 'promptSubmitted':
        tally.submittedId = this.deliveredMessage()?.messageId;
        return undefined;
      case 'promptRefused':
        return this.recordRefusal(editor, tally, finding);
      case 'promptReceived':
        this.releaseHeldEnd(editor, tally);
        return this.recordReceipt(editor, tally, finding);
      case 'turnStarted':
        tally.heldEnd = null;
        return hasOpenTurn(editor.run) ? undefined : editor.startTurn('vendorInitiated');
      case 'silence':
        return this.recordSilence(editor, tally, finding.until);
      case 'text':
        return this.recordText(editor, finding.text);
      case 'toolStarted':
      case 'toolEnded':
        return this.recordTool(editor, tally, finding);
      case 'approvalWanted':
        return this.recordApprovalWanted(editor, record, finding);
      case 'approvalClosed':
        return this.recordApprovalClosed(editor, tally, finding);
      case 'subagentStarted':
      case 'subagentEnded':
        return this.recordSubagent(editor, record, finding);
      case 'turnEnded':
        return this.recordTurnEnd(editor, tally, finding);
      case 'unreadable':
        tally.hadUnreadable = true;
        return editor.setHealth(finding.detail);
      case 'answer':
        return this.recordAnswer(editor, finding);
      case 'input':
        return this.recordInput(editor);
      case 'usage':
        return undefined;
    }
  }

  private recordReady(editor: RunEditor, tally: Tally): void {
    tally.ready = true;
    if (editor.run.state !== 'starting' || this.records.pendingMessages(this.worker.runId).length > 0) return;
    editor.moveTo('working');
    editor.moveTo('waitingUser', 'the worker is ready, and has no prompt');
  }

  private recordDelivery(editor: RunEditor, tally: Tally, { via, reason }: Found<'delivery'>): void {
    tally.hasChannel = via === 'channel';
    const payload = { via, reason: this.redactor.detail(reason) };
    if (!isDeepStrictEqual(payload, editor.run.delivery)) editor.append({ type: 'adapterDeliveryEvent', payload });
  }

  /** The message that the vendor has been handed, and has not confirmed. */
  private deliveredMessage(): Message | undefined {
    return this.records
      .pendingMessages(this.worker.runId)
      .find(({ messageId }) => this.worker.editsAt(`${messageId}:deliver`) !== undefined);
  }

  private recordRefusal(editor: RunEditor, tally: Tally, refusal: Found<'promptRefused'>): void {
    const messageId = this.deliveredMessage()?.messageId;
    if (messageId === undefined || (refusal.messageId !== undefined && refusal.messageId !== messageId)) return;
    const reason = findOn(this.worker.view.screen, refusal.reasonOnScreen);
    editor.refuseMessage(messageId, reason ? `${refusal.detail}: ${reason}` : refusal.detail);
    const edits = this.worker.editsAt(`${messageId}:deliver`)!;
    tally.ownPrompt = refusal.promptRestored ? { edits, isRestored: true, messageId } : null;
  }

  private recordReceipt(
    editor: RunEditor,
    tally: Tally,
    { text: received, messageId: named }: Found<'promptReceived'>,
  ): void {
    // Until a person has typed, a prompt can only be the one that Crew delivered, however the vendor rewrote it.
    const isOnlyCandidate = (messageId: string): boolean =>
      this.worker.view.edits === 0 && this.worker.editsAt(`${messageId}:deliver`) !== undefined;
    const matching = [...this.worker.outbox]
      .filter(([messageId, text]) =>
        named === undefined
          ? isReceiptFor(received, messageId, text) || isOnlyCandidate(messageId)
          : named === messageId,
      )
      .flatMap(([messageId]) => this.records.messages.find(messageId) ?? []);
    const message =
      matching.find(({ deliveryState }) => deliveryState === 'sent') ??
      matching.findLast(({ deliveryState }) => deliveryState === 'unknown');
    if (!hasOpenTurn(editor.run)) editor.startTurn(message ? 'followUpMessage' : 'realUserTurn');
    if (message) editor.setDelivery(message.messageId, 'acknowledged');
    const edits = message && this.worker.editsAt(`${message.messageId}:deliver`);
    tally.ownPrompt = edits === undefined ? null : { edits, isRestored: false };
  }

  private recordText(editor: RunEditor, said: string): void {
    if (said.trim() === '') return;
    const payload = { kind: 'adapterMessageFinal', role: 'assistant', text: this.redactor.text(said) } as const;
    editor.append({ type: 'adapterMessageEvent', payload });
  }

  private recordTool(editor: RunEditor, { tools }: Tally, finding: Found<'toolStarted' | 'toolEnded'>): void {
    const toolCallId = this.redactor.detail(finding.callId);
    const isStart = finding.type === 'toolStarted';
    if (isStart) tools[toolCallId] = this.redactor.detail(finding.name);
    const name = Object.hasOwn(tools, toolCallId) ? tools[toolCallId]! : this.redactor.detail('unknown');
    if (!isStart) delete tools[toolCallId];
    editor.append({
      type: 'adapterToolEvent',
      payload: {
        kind: isStart ? 'adapterToolStarted' : 'adapterToolResult',
        toolCallId,
        name,
        ok: isStart ? null : finding.ok,
        detail: finding.detail === undefined ? null : this.redactor.detail(finding.detail),
      },
    });
  }

  private recordApprovalWanted(editor: RunEditor, record: LaunchRecord, finding: Found<'approvalWanted'>): void {
    if (Object.hasOwn(record.tally.approvals, finding.key)) return;
    const approvalId = randomUUID();
    const { approvals, shownApprovals = [] } = record.tally;
    approvals[finding.key] = approvalId;
    const stillShown = shownApprovals.filter((id) => Object.values(approvals).includes(id));
    if (finding.isShown) record.tally.shownApprovals = [...stillShown, approvalId];
    const action = this.redactor.detail(finding.action);
    const request = {
      arguments: this.redactor.detail(finding.arguments, MAX_APPROVAL_CHARS),
      humanRequired: record.humanRequired,
    };
    const payload = {
      kind: 'approvalRequested',
      approvalId,
      action,
      request,
      decision: null,
      decidedBy: null,
    } as const;
    editor.append({ type: 'approvalEvent', payload });
    editor.followWorker();
  }

  private recordApprovalClosed(editor: RunEditor, tally: Tally, { key, decision }: Found<'approvalClosed'>): void {
    if (!Object.hasOwn(tally.approvals, key)) return;
    const approval = this.records.approvals.get(tally.approvals[key]!);
    delete tally.approvals[key];
    if (approval.decidedAt !== null) return;
    const verdict = decision
      ? ({ decision, decidedBy: 'human', reason: 'answered in the pane' } as const)
      : ({ decision: null, decidedBy: 'vendor', reason: 'the vendor no longer waits for it' } as const);
    editor.closeApproval(approval, verdict);
  }

  private recordAnswer(editor: RunEditor, { approvalId, decision }: Found<'answer'>): void {
    const approval = this.records.approvals.get(approvalId);
    if (approval.decidedAt === null) editor.closeApproval(approval, { decision, decidedBy: 'human' });
  }

  private recordSubagent(
    editor: RunEditor,
    { tally, subagents: policy }: LaunchRecord,
    finding: Found<'subagentStarted' | 'subagentEnded'>,
  ): void {
    const vendorChildId = this.redactor.detail(finding.id);
    if (finding.type === 'subagentEnded') {
      tally.subagents = tally.subagents.filter((id) => id !== vendorChildId);
    } else if (!tally.subagents.includes(vendorChildId)) {
      tally.subagents.push(vendorChildId);
      editor.append({
        type: 'adapterNestedWorkerEvent',
        payload: { kind: 'adapterNestedWorkerObserved', vendorChildId },
      });
      if (policy !== 'allow') recordViolation(editor, policy, vendorChildId);
    }
    editor.setFlags({ childrenActive: tally.subagents.length > 0 && !isFinal(editor.run.state) });
    if (tally.heldEnd) this.holdEnd(tally);
  }

  private holdEnd(tally: Tally): void {
    tally.heldEnd = { settleAt: tally.subagents.length > 0 ? null : Date.now() + WAKE_UP_MS };
  }

  private recordSilence(editor: RunEditor, tally: Tally, until: number): void {
    const isAbandoned = this.worker.abandonedTurn === editor.run.turns;
    this.worker.abandonedTurn = undefined;
    if (tally.heldEnd && isAbandoned) this.recordTurnEnd(editor, tally, { type: 'turnEnded', outcome: 'interrupted' });
    else if (until >= (tally.heldEnd?.settleAt ?? Infinity)) this.releaseHeldEnd(editor, tally);
  }

  private releaseHeldEnd(editor: RunEditor, tally: Tally): void {
    if (tally.heldEnd) this.recordTurnEnd(editor, tally, { type: 'turnEnded', outcome: 'normal' });
  }

  private recordTurnEnd(editor: RunEditor, tally: Tally, ending: Found<'turnEnded'>): void {
    const { outcome, detail, promptRestored, afterSubagents, resetsAt } = ending;
    tally.heldEnd = null;
    if (!hasOpenTurn(editor.run)) return;
    if (afterSubagents && outcome === 'normal') return this.holdEnd(tally);
    tally.tools = {};
    for (const [key, approvalId] of Object.entries(tally.approvals)) {
      const wasAnswered = this.worker.editsAt(approvalId) !== undefined;
      if (wasAnswered) delete tally.approvals[key];
    }
    tally.ownPrompt = promptRestored && tally.ownPrompt ? { ...tally.ownPrompt, isRestored: true } : null;
    // A turn that was read whole, to an answer, shows that the evidence can be read again.
    if (outcome === 'normal' && editor.lastTurn?.lastText && !tally.hadUnreadable) editor.setHealth(null);
    tally.hadUnreadable = false;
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

  private recordExit(editor: RunEditor, record: LaunchRecord, { exitCode, signal, stopped }: WorkerExit): void {
    record.live = false;
    editor.recordWorkerGone({ pid: this.worker.process.pid, exitCode, signal });
    const { state: current, turns } = editor.run;
    if (isFinal(current)) return;
    if (stopped) return editor.releaseWorker('the worker was stopped');
    const { state, reason } = judgeExit({ exitCode, signal, turns, lastOutcome: editor.lastTurn?.outcome ?? null });
    // Before it is ready, a vendor's screen holds its complaint and nothing of the conversation.
    const lastWords = record.tally.ready ? '' : lastLinesOn(this.worker.view.screen);
    return editor.end(state, lastWords ? `${reason}: ${lastWords}` : reason);
  }
}
