import { isFinal } from '@crewd/protocol';
import type { Envelope, EventType, RunBoard } from '@crewd/protocol';

/** Ids and states only: a worker's words must not reach the leader in its user's role. */
function newsOf({ event: { type, payload } }: Envelope): string | undefined {
  if (type === 'adapterTurnEvent') return `turn ${payload.turn} settled (${payload.outcome})`;
  if (type === 'runEvent') return isFinal(payload.state) ? 'ended' : undefined;
  if (type === 'workerTimeout') return `${payload.kind} timeout`;
  if (type === 'reportFiled') return `report ${payload.report.reportId} filed (unverified)`;
  if (type === 'messageEvent')
    return payload.message?.direction === 'toLeader' ? `message ${payload.messageId}` : undefined;
  if (type !== 'runAttentionEvent' || !payload.attention) return undefined;
  const { kind, approvalId, questionId, childRequestId, violationId } = payload.attention;
  return `needs attention (${[kind, approvalId ?? questionId ?? childRequestId ?? violationId].filter(Boolean).join(' ')})`;
}

/** No result of a wait holds these. */
const ONLY_BY_NOTICE: EventType[] = ['messageEvent', 'workerTimeout', 'reportFiled'];

/** What a leader has yet to hear of its own runs. */
export class Notices {
  private pending: { runId: string; sequence: number; news: string; type: EventType }[] = [];
  /** For each run, how far a tool's result has already told the leader. */
  private readonly seen = new Map<string, number>();
  /** The tasks of plans. A plan sees to their runs, so only what those need is news. */
  private readonly planned = new Set<string>();
  /** By name, the state of each of the leader's plans that has stopped running since it was told. */
  private readonly plans = new Map<string, string>();
  private readonly leader: string;
  private toldThrough: number;

  constructor(leader: string, toldThrough: number) {
    this.leader = leader;
    this.toldThrough = toldThrough;
  }

  get isEmpty(): boolean {
    return this.pending.length === 0 && this.plans.size === 0;
  }

  note(envelope: Envelope, board: RunBoard): void {
    const { runId, taskId, sequence, event } = envelope;
    if (event.type === 'planTaskEvent') this.planned.add(taskId!);
    if (
      event.type === 'planEvent' &&
      sequence > this.toldThrough &&
      event.payload.plan.requestedBy.id === this.leader
    ) {
      const { name, state } = event.payload.plan;
      if (state === 'running' || state === 'cancelled') this.plans.delete(name);
      else this.plans.set(name, state);
    }
    if (runId === null || sequence <= this.toldThrough || board.owners.get(taskId!) !== this.leader) return;
    // A need that has passed, or given way to another, is no news.
    const { type } = event;
    if (type === 'runAttentionEvent')
      this.pending = this.pending.filter((notice) => notice.runId !== runId || notice.type !== type);
    const news = newsOf(envelope);
    const attention = event.type === 'runAttentionEvent' ? event.payload.attention?.kind : undefined;
    if (this.planned.has(taskId!) && (!attention || attention === 'quota' || attention === 'apiError')) return;
    if (news !== undefined) this.pending.push({ runId, sequence, news, type });
  }

  markPlanSeen(name: string, state: string): void {
    if (this.plans.get(name) === state) this.plans.delete(name);
  }

  markSeen(runId: string, sequence: number): void {
    this.seen.set(runId, Math.max(sequence, this.seen.get(runId) ?? 0));
  }

  /** All of them as one message, if any is still news. A replay up to `sequence` then adds none. */
  take(board: RunBoard, sequence: number): string | undefined {
    this.toldThrough = Math.max(this.toldThrough, sequence);
    const fresh = this.pending
      .splice(0)
      .filter((notice) => ONLY_BY_NOTICE.includes(notice.type) || notice.sequence > (this.seen.get(notice.runId) ?? 0));
    const lines = [...new Set(fresh.map(({ runId }) => runId))].map((runId) => {
      const news = new Set(fresh.filter((notice) => notice.runId === runId).map((notice) => notice.news));
      return `- run ${runId} is ${board.rows.get(runId)?.state}: ${[...news].join('; ')}`;
    });
    for (const [name, state] of this.plans)
      lines.push(`- plan ${name} is ${state}: crew_task op "planStatus" has its tasks`);
    this.plans.clear();
    return lines.length === 0
      ? undefined
      : `Crew has news. crew_run op "wait" gives a run's answer or what it needs, and crew_message op "list" its messages.\n${lines.join('\n')}`;
  }
}
