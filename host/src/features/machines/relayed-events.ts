// Journals what a machine says of a run. It is taken as a worker's word: it can change that run and nothing else.
import { isFinal, RELAYED_EVENTS } from '@crewd/protocol';
import type { CrewEvent, EventPayload, Redacted, Report, Run, RunState } from '@crewd/protocol';
import { STOPPED } from '../../core/jobs.js';
import { Records } from '../../core/journal/records.js';
import { Redactor } from '../../core/journal/redactor.js';
import { screenAttentionOf } from '../../core/runs/attention.js';
import { RunEditor } from '../../core/runs/run-editor.js';
import { canMove, hasOpenTurn } from '../../core/runs/state-machine.js';
import { Clock } from '../../system/clock.js';
import { NOTES } from '../briefs/index.js';
import { REPORTS } from '../landing/index.js';
import type { RemoteWorkspace } from './tables.js';

type Relayed = (typeof RELAYED_EVENTS)[number];
type Handlers = { [Type in Relayed]: (payload: EventPayload<Type>) => void };

/** What still counts once the run has ended here. */
const AFTER_THE_END: Relayed[] = ['adapterUsageEvent', 'adapterProcessEvent'];

export interface RelayServices {
  records: Records;
  redactor: Redactor;
  clock: Clock;
}

export function isRelayed(type: string): type is Relayed {
  return RELAYED_EVENTS.some((each) => each === type);
}

export class EventRelay {
  private readonly ids: Pick<Run, 'runId' | 'taskId'>;
  private readonly records: Records;
  private readonly redactor: Redactor;
  private readonly now: string;
  private readonly handlers: Handlers = {
    runEvent: ({ state, reason }) => this.move(state, reason),
    runFlagsEvent: ({ flags: { protocolUnhealthy, policyQuarantined, degradedControl, childrenActive } }) =>
      this.editor.setFlags({ protocolUnhealthy, policyQuarantined, degradedControl, childrenActive }),
    // Any other attention follows from the records here, so that what a person approves is what was journaled.
    runAttentionEvent: ({ attention }) =>
      this.editor.setAttention(screenAttentionOf({ ...this.editor.run, attention })),
    runResumed: (payload) => this.append('runResumed', payload),
    runTurnStarted: ({ turn }) => {
      if (turn !== this.editor.run.turns + 1) return;
      this.append('runTurnStarted', { turn });
      this.editor.setFlags({ turnSettled: false });
    },
    adapterTurnEvent: ({ turn, outcome, reason, quotaResetsAt }) => {
      if (turn !== this.editor.run.turns || !hasOpenTurn(this.editor.run)) return;
      const resetsAt = new Date(quotaResetsAt ?? NaN).toJSON() as string | null;
      this.append('adapterTurnEvent', {
        turn,
        outcome,
        reason: this.detail(reason),
        quotaResetsAt: resetsAt ?? undefined,
      });
      this.editor.setFlags({ turnSettled: true });
    },
    workerTimeout: (payload) => this.append('workerTimeout', payload),
    timeoutAcknowledged: (payload) => this.append('timeoutAcknowledged', payload),
    budgetExtended: (payload) => this.append('budgetExtended', payload),
    costLimitExtended: (payload) => this.append('costLimitExtended', payload),
    messageEvent: (payload) => this.message(payload),
    approvalEvent: (payload) => this.approval(payload),
    questionEvent: (payload) => this.question(payload),
    policyViolationRecorded: (payload) => {
      if (!this.records.violations.find(payload.violationId))
        this.append('policyViolationRecorded', { ...payload, vendorChildId: this.redactor.id(payload.vendorChildId) });
    },
    policyViolationDecided: (payload) => {
      if (this.owns(this.records.violations.find(payload.violationId))) this.append('policyViolationDecided', payload);
    },
    briefSubmitted: (payload) => {
      if (this.isRevision(payload.revision) && this.ownsMessage(payload.messageId))
        this.append('briefSubmitted', payload);
    },
    briefAdopted: ({ revision }) => {
      if (this.isRevision(revision) && revision !== this.editor.run.adoptedBriefRevision)
        this.append('briefAdopted', { revision });
    },
    noteAdded: ({ note: { noteId, text } }) => {
      const note = {
        noteId,
        ...this.ids,
        author: 'worker',
        text: this.redactor.text(text),
        createdAt: this.now,
      } as const;
      if (!this.records.table(NOTES).find(noteId)) this.append('noteAdded', { note });
    },
    reportFiled: ({ report }) => this.report(report),
    adapterProcessEvent: (payload) => {
      this.append('adapterProcessEvent', { ...payload, signal: this.detail(payload.signal) });
      if (payload.kind === 'adapterProcessExited') this.editor.detachPane();
    },
    adapterVendorSessionEvent: ({ vendorSessionId }) => {
      if (vendorSessionId !== this.editor.run.vendorSessionId)
        this.append('adapterVendorSessionEvent', { vendorSessionId: this.redactor.id(vendorSessionId) });
    },
    adapterMessageEvent: (payload) => {
      const { text, count, isCut } = this.redactor.counted(payload.text);
      const redactions = count + (payload.redactions ?? 0) || undefined;
      this.append('adapterMessageEvent', { ...payload, text, redactions, ...(isCut && { isCut }) });
    },
    adapterToolEvent: ({ toolCallId, name, detail, summary, ...rest }) => {
      const texts = { name: this.detail(name), detail: this.detail(detail), summary: this.detail(summary) };
      this.append('adapterToolEvent', { ...rest, toolCallId: this.redactor.id(toolCallId), ...texts });
    },
    adapterDeliveryEvent: ({ via, reason }) =>
      this.append('adapterDeliveryEvent', { via, reason: this.detail(reason) }),
    adapterRefusalEvent: ({ messageId, reason }) => {
      if (this.ownsMessage(messageId)) this.append('adapterRefusalEvent', { messageId, reason: this.detail(reason) });
    },
    adapterUsageEvent: (payload) => this.append('adapterUsageEvent', payload),
    adapterNestedWorkerEvent: ({ kind, vendorChildId }) =>
      this.append('adapterNestedWorkerEvent', { kind, vendorChildId: this.redactor.id(vendorChildId) }),
    adapterProtocolHealthEvent: ({ healthy, detail }) =>
      this.append('adapterProtocolHealthEvent', { healthy, detail: this.detail(detail) }),
    workspaceEvent: ({ kind, step }) => {
      if (kind !== 'prepareStepEnded' || !step) return;
      const redacted = { ...step, name: this.detail(step.name), detail: this.detail(step.detail) };
      this.append('workspaceEvent', { kind, leaseId: this.editor.run.leaseId!, step: redacted });
    },
    outOfBandInput: () => {
      const { backend = null, paneRef = null } = this.editor.run.pane ?? {};
      this.append('outOfBandInput', { backend, paneRef });
      this.editor.setFlags({ needsReconciliation: true });
    },
  };

  constructor(
    private readonly editor: RunEditor,
    { records, redactor, clock }: RelayServices,
    private readonly known: { workspace: RemoteWorkspace | undefined; isCutShort: boolean },
  ) {
    const { runId, taskId } = editor.run;
    [this.ids, this.records, this.redactor, this.now] = [{ runId, taskId }, records, redactor, clock.timestamp()];
  }

  /** The payload must have been validated. */
  apply(type: Relayed, payload: object): void {
    if (!isFinal(this.editor.run.state) || AFTER_THE_END.includes(type)) this.handlers[type](payload as never);
  }

  private move(state: RunState, reason: string | undefined): void {
    const { state: current, machine } = this.editor.run;
    if (!isFinal(state))
      return state !== 'starting' && canMove(current, state) ? this.editor.moveTo(state, reason) : undefined;
    const why =
      state === 'cancelled' && reason === STOPPED
        ? STOPPED
        : `${this.known.isCutShort ? STOPPED : (reason ?? state)} (on ${machine})`;
    return this.editor.end(canMove(current, state) ? state : 'failed', why);
  }

  private message({ kind, messageId, deliveryState, message, turn, reason }: EventPayload<'messageEvent'>): void {
    const stored = this.records.messages.find(messageId);
    if (!message) {
      if (this.owns(stored))
        this.append('messageEvent', { kind, messageId, deliveryState, turn, reason: this.detail(reason) });
      return;
    }
    if (stored) return;
    this.editor.recordMessage(messageId, {
      ...message,
      sender: message.sender === 'leader' ? 'crew' : message.sender,
      payload: this.redactor.text(message.payload ?? ''),
      senderWorkerId: message.direction === 'toLeader' ? this.editor.run.workerId : null,
      recipientWorkerId: null,
      replyTo: this.ownsMessage(message.replyTo) ? message.replyTo : null,
    });
  }

  private approval({ request, reason, ...payload }: EventPayload<'approvalEvent'>): void {
    const stored = this.records.approvals.find(payload.approvalId);
    if (!request) {
      const verdict = {
        ...payload,
        reason: this.detail(reason),
        alwaysHash: payload.alwaysHash && this.redactor.id(payload.alwaysHash),
      };
      if (this.owns(stored) && stored.decidedAt === null)
        this.append('approvalEvent', { ...verdict, action: stored.action });
      return;
    }
    if (stored) return;
    const [details, summary] = [request.arguments, request.summary].map((text) =>
      text === undefined ? undefined : this.redactor.request(text),
    );
    const isCut = request.isCut === true || details!.isCut || summary?.isCut === true || undefined;
    this.append('approvalEvent', {
      kind: 'approvalRequested',
      approvalId: payload.approvalId,
      action: this.detail(payload.action),
      request: { ...request, arguments: details!.text, summary: summary?.text, isCut },
      decision: null,
      decidedBy: null,
    });
  }

  /** A question to a peer stays on the machine. */
  private question({ kind, question: given }: EventPayload<'questionEvent'>): void {
    const { questionId, state, answerMessageId } = given;
    const stored = this.records.questions.find(questionId);
    const isOwn = this.ownsMessage(questionId) && (answerMessageId === null || this.ownsMessage(answerMessageId));
    if (!isOwn || given.recipientWorkerId !== null || stored?.state === state) return;
    const texts = { text: this.redactor.text(given.text), key: given.key && this.redactor.id(given.key) };
    const asked = stored ?? { ...given, ...this.ids, ...texts, createdAt: this.now };
    this.append('questionEvent', { kind, question: { ...asked, state, answerMessageId } });
  }

  private report({ reportId, summary, checks, nextAction, tree }: Report): void {
    if (this.records.table(REPORTS).find(reportId)) return;
    const [{ workspace }, { leaseId, adoptedBriefRevision }] = [this.known, this.editor.run];
    const report = {
      reportId,
      ...this.ids,
      leaseId: leaseId!,
      createdAt: this.now,
      summary: this.redactor.text(summary),
      checks: checks.map(({ name, outcome }) => ({ name: this.detail(name), outcome })),
      nextAction: this.detail(nextAction),
      briefRevision: adoptedBriefRevision,
      // The files may have changed again before they were fetched.
      tree: workspace?.there.tree === tree ? workspace.here.tree : null,
      settledBy: null,
    };
    this.append('reportFiled', { report });
  }

  private append<Type extends Relayed>(type: Type, payload: EventPayload<Type>): void {
    this.editor.append({ type, payload } as CrewEvent);
  }

  private detail<Text extends string | null | undefined>(text: Text): Redacted | Exclude<Text, string> {
    return typeof text === 'string' ? this.redactor.detail(text) : (text as Exclude<Text, string>);
  }

  private owns<Item extends { runId: string }>(item: Item | undefined): item is Item {
    return item?.runId === this.ids.runId;
  }

  private ownsMessage(messageId: string | null): boolean {
    return messageId !== null && this.owns(this.records.messages.find(messageId));
  }

  private isRevision(revision: number): boolean {
    return revision >= 1 && revision <= (this.records.tasks.get(this.ids.taskId).briefRevision ?? 0);
  }
}
