import type { Decision } from '@crewd/protocol';
import type { LiveWorker, SessionServices } from '../sessions/live-worker.js';

const DEFAULT_DENIAL = 'The supervisor denied this action.';
/**
 * How long to wait before answering a new dialog with keys. Vendors drop keys at first, so that a person's typing
 * cannot answer it.
 */
const DIALOG_READY_MS = 500;
/** The wait before pressing an answer's keys again. It is well above a vendor's lag in recording an answer. */
const RETRY_MS = 3_000;
const MAX_RETRIES = 3;
/** How many relayed decisions `hasRelayed` remembers. Callers ask only about recent ones. */
const REMEMBERED_DECISIONS = 256;

/** The id under which the keeper holds a decision's reason. The model must get the reason unredacted. */
export function reasonKey(approvalId: string, decision: Decision): string {
  return `${approvalId}:${decision}`;
}

/** Passes stored decisions on to the vendor. It works from the journal, so a decision survives a crash on its way. */
export class DecisionRelay {
  private relayed: string[] = [];
  private readonly attempts = new Map<string, { attempt: number; pressedAt: number | undefined; since: number }>();
  /** The keys of the open requests, and the time at which that set last changed. */
  private openKeys: { keys: string; since: number } = { keys: '', since: 0 };
  /** The request that the pane shows. Undefined at first, since an adopted keeper may be showing any. */
  private shownId: string | null | undefined;

  constructor(
    private readonly worker: LiveWorker,
    private readonly services: SessionServices,
  ) {}

  hasRelayed(approvalId: string): boolean {
    return this.relayed.includes(approvalId);
  }

  /** Whether a dialog on the screen may be one that a fresh decision is about to answer. */
  get isAnswering(): boolean {
    return [...this.attempts.values()].some(({ since }) => this.services.clock.now() - since < MAX_RETRIES * RETRY_MS);
  }

  async step(): Promise<void> {
    if (this.worker.launch.effective.capabilities.approvals !== 'controllable') return;
    await this.askInFull();
    await this.relayDecisions();
    if (this.worker.adapter.vendor.hidesApprovals) await this.showRequest();
  }

  /** Has the vendor make again, with their details, the requests that a rule may admit. */
  private async askInFull(): Promise<void> {
    const { adapter, keeper, launch } = this.worker;
    for (const key of launch.tracking.wantedInFull ?? []) {
      const id = { kind: 'answer', approvalId: `in-full-${key}`, attempt: 0 } as const;
      if (!keeper.hasDone(id)) await keeper.act(id, adapter.askInFull(key, this.worker.adapterState));
    }
  }

  private async showRequest(): Promise<void> {
    const { runId, keeper, adapter, launch } = this.worker;
    const { shownApprovals = [] } = launch.tracking;
    const approval = this.services.records
      .pendingApprovals(runId)
      .find(({ approvalId }) => !shownApprovals.includes(approvalId));
    if (this.shownId === (approval?.approvalId ?? null)) return;
    const question = approval && {
      id: approval.approvalId,
      heading: `${adapter.vendor.title} asks for approval: ${approval.action}`,
      text: approval.summary ?? approval.arguments,
    };
    await keeper.link.call('ask', { question: question ?? null });
    this.shownId = question?.id ?? null;
  }

  private async relayDecisions(): Promise<void> {
    const open = Object.entries(this.worker.launch.tracking.approvals);
    const keys = open.map(([key]) => key).join();
    if (keys !== this.openKeys.keys) this.openKeys = { keys, since: this.services.clock.now() };
    for (const approvalId of this.attempts.keys())
      if (!open.some(([, id]) => id === approvalId)) this.attempts.delete(approvalId);
    for (const [key, approvalId] of open) await this.relay(key, approvalId);
  }

  private async relay(key: string, approvalId: string): Promise<void> {
    const { worker } = this;
    const { decision, reason, arguments: details } = this.services.records.approvals.get(approvalId);
    if (decision === null) return;
    const tried = this.attempts.get(approvalId) ?? {
      attempt: 0,
      pressedAt: undefined,
      since: this.services.clock.now(),
    };
    this.attempts.set(approvalId, tried);
    if (this.services.clock.now() - (tried.pressedAt ?? Infinity) > RETRY_MS && tried.attempt < MAX_RETRIES) {
      Object.assign(tried, { attempt: tried.attempt + 1, pressedAt: undefined });
    }
    const exactReason = worker.keeper.heldTexts.get(reasonKey(approvalId, decision)) ?? reason ?? DEFAULT_DENIAL;
    const answer = { key, decision, arguments: details, reason: exactReason, attempt: tried.attempt };
    const actions = worker.adapter.answerApproval(answer, worker.adapterState, worker.keeper.view.screen);
    const isByKeys = actions?.some(({ type }) => type === 'keys');
    if (actions === null || (isByKeys && this.services.clock.now() - this.openKeys.since < DIALOG_READY_MS)) return;

    const id = { kind: 'answer', approvalId, attempt: tried.attempt } as const;
    const isDone = await worker.keeper.act(id, actions);
    if (isByKeys && worker.keeper.hasDone(id)) tried.pressedAt ??= this.services.clock.now();
    if (!isDone || this.hasRelayed(approvalId)) return;
    this.relayed.push(approvalId);
    if (this.relayed.length > REMEMBERED_DECISIONS) worker.keeper.forget(this.relayed.shift()!);
  }
}
