import { clock } from '@crewd/protocol';
import type { Decision } from '@crewd/protocol';
import { injectable } from 'tsyringe';
import { Records } from '../journal/records.js';
import { LiveWorker } from './live-worker.js';

const DEFAULT_DENIAL = 'The supervisor denied this action.';
/** A dialog that has only just appeared drops keys, so that what a person was typing cannot answer it. */
const DIALOG_READY_MS = 500;
/** Well above a vendor's lag in recording that it took an answer. */
const RETRY_MS = 3_000;
const MAX_RETRIES = 3;
/** Enough to answer whoever asks about a decision that was just made. */
const REMEMBERED_DECISIONS = 256;

/** Where the keeper holds a decision's reason unredacted, since the model is told it. */
export function reasonKey(approvalId: string, decision: Decision): string {
  return `${approvalId}:${decision}`;
}

/** Passes stored decisions on to the vendor. It works from the journal, so a decision survives a crash on its way. */
@injectable()
export class DecisionRelay {
  private relayed: string[] = [];
  private readonly attempts = new Map<string, { attempt: number; pressedAt: number | undefined; since: number }>();
  /** The requests that are open, and since when it has been just those. */
  private openKeys: { keys: string; since: number } = { keys: '', since: 0 };
  /** The request that the pane shows. Undefined at first, since an adopted keeper may be showing any. */
  private shownId: string | null | undefined;

  constructor(
    private readonly worker: LiveWorker,
    private readonly records: Records,
  ) {}

  hasRelayed(approvalId: string): boolean {
    return this.relayed.includes(approvalId);
  }

  /** Whether a dialog on the screen may be one that a fresh decision is about to answer. */
  get isAnswering(): boolean {
    return [...this.attempts.values()].some(({ since }) => clock.now() - since < MAX_RETRIES * RETRY_MS);
  }

  async step(): Promise<void> {
    if (this.worker.record.standing.capabilities.approvals !== 'controllable') return;
    await this.relayDecisions();
    if (this.worker.adapter.vendor.hidesApprovals) await this.showRequest();
  }

  private async showRequest(): Promise<void> {
    const { runId, link, adapter, record } = this.worker;
    const { shownApprovals = [] } = record.tally;
    const approval = this.records
      .pendingApprovals(runId)
      .find(({ approvalId }) => !shownApprovals.includes(approvalId));
    if (this.shownId === (approval?.approvalId ?? null)) return;
    const question = approval && {
      id: approval.approvalId,
      heading: `${adapter.vendor.title} asks for approval: ${approval.action}`,
      text: approval.arguments,
    };
    await link.call('ask', { question: question ?? null });
    this.shownId = question?.id ?? null;
  }

  private async relayDecisions(): Promise<void> {
    const open = Object.entries(this.worker.record.tally.approvals);
    const keys = open.map(([key]) => key).join();
    if (keys !== this.openKeys.keys) this.openKeys = { keys, since: clock.now() };
    for (const approvalId of this.attempts.keys())
      if (!open.some(([, id]) => id === approvalId)) this.attempts.delete(approvalId);
    for (const [key, approvalId] of open) await this.relay(key, approvalId);
  }

  private async relay(key: string, approvalId: string): Promise<void> {
    const { worker } = this;
    const { decision, reason, arguments: details } = this.records.approvals.get(approvalId);
    if (decision === null) return;
    const tried = this.attempts.get(approvalId) ?? { attempt: 0, pressedAt: undefined, since: clock.now() };
    this.attempts.set(approvalId, tried);
    if (clock.now() - (tried.pressedAt ?? Infinity) > RETRY_MS && tried.attempt < MAX_RETRIES) {
      Object.assign(tried, { attempt: tried.attempt + 1, pressedAt: undefined });
    }
    const exactReason = worker.outbox.get(reasonKey(approvalId, decision)) ?? reason ?? DEFAULT_DENIAL;
    const answer = { key, decision, arguments: details, reason: exactReason, attempt: tried.attempt };
    const actions = worker.adapter.answerApproval(answer, worker.state, worker.view.screen);
    const isByKeys = actions?.some(({ type }) => type === 'keys');
    if (actions === null || (isByKeys && clock.now() - this.openKeys.since < DIALOG_READY_MS)) return;

    const id = tried.attempt === 0 ? approvalId : `${approvalId}:again-${tried.attempt}`;
    const isDone = await worker.act(id, actions);
    if (isByKeys && worker.editsAt(id) !== undefined) tried.pressedAt ??= clock.now();
    if (!isDone || this.hasRelayed(approvalId)) return;
    this.relayed.push(approvalId);
    if (this.relayed.length > REMEMBERED_DECISIONS) worker.forget(this.relayed.shift()!);
  }
}
