import type { Usage } from './schemas/common.js';
import type { CrewEvent, Envelope } from './schemas/events.js';
import type { Attention } from './schemas/records.js';
import { titleFrom } from './run-status.js';
import { isFinal } from './vocabulary.js';
import type { RunState } from './vocabulary.js';

export { isFinal };
export * from './actions.js';
export * from './run-status.js';
export * from './run-wording.js';

const PROMPT_CHARS = 200;

/** The summary of a run that lists and the dashboard show. */
export interface RunRow {
  runId: string;
  taskId: string;
  workerId: string;
  state: RunState;
  adapter: string;
  model: string | null;
  name?: string;
  title?: string;
  /** The start of the run's first prompt. */
  prompt: string;
  /** Null until the vendor reports any. */
  usage: Usage | null;
  flags: string[];
  attention: Attention | null;
  pendingApprovals: number;
  workspaceMode: string | null;
  latestActivity: string;
  firstSeen: string;
  lastEvent: string;
  endedAt: string | null;
}

const CHILD_ACTIVITY: Record<string, string> = {
  childWorkerRequested: 'child worker requested',
  childWorkerAccepted: 'child worker accepted',
  childWorkerRequestDenied: 'child worker request denied',
};

function activityOf({ type, payload }: CrewEvent): string | undefined {
  switch (type) {
    case 'runEvent':
      return `run ${payload.state}`;
    case 'messageEvent':
      return `${payload.kind} ${payload.deliveryState}`;
    case 'approvalEvent':
      return payload.request ? `approval requested: ${payload.action}` : 'approval decided';
    case 'childEvent':
      return CHILD_ACTIVITY[payload.kind];
    case 'adapterProtocolHealthEvent':
      return payload.healthy ? 'protocol healthy' : `protocol unhealthy: ${payload.detail}`;
    case 'policyViolationRecorded':
      return `policy violation: ${payload.code}`;
    case 'policyViolationDecided':
      return `violation decided: ${payload.resolution}`;
    case 'adapterUsageEvent':
      return `usage ${payload.inputTokens ?? '?'} in / ${payload.outputTokens ?? '?'} out${payload.costUsd === null ? '' : ` ($${payload.costUsd})`}`;
    case 'adapterArtifactEvent':
      return `artifact ${payload.artifactKind} ${payload.artifactId}`;
    case 'displayEvent':
      if (payload.kind === 'displayPaneDetached') return `pane detached: ${payload.backend}`;
      return `pane attached: ${payload.backend}${payload.paneRef === null ? '' : ` (${payload.paneRef})`}`;
    case 'briefSubmitted':
      return `brief revision ${payload.revision} submitted`;
    case 'briefAdopted':
      return `brief revision ${payload.revision} adopted`;
    case 'reportFiled':
      return 'report filed';
    case 'verificationEvent':
      return `verification ${payload.verification.state}`;
    case 'workspaceEvent':
      return payload.kind === 'workMeasured' ? undefined : `workspace ${payload.kind}`;
    default:
      return undefined;
  }
}

function changesOf({ type, payload }: CrewEvent, row: RunRow, timestamp: string): Partial<RunRow> {
  switch (type) {
    case 'runEvent':
      return {
        state: payload.state,
        workspaceMode: payload.workspace?.mode ?? row.workspaceMode,
        endedAt: isFinal(payload.state) ? timestamp : null,
      };
    case 'runPromptEvent':
      return { prompt: payload.prompt.slice(0, PROMPT_CHARS), title: row.title ?? titleFrom(payload.prompt) };
    case 'adapterUsageEvent': {
      const { kind: _kind, estimatedUsd: _estimate, ...usage } = payload;
      return { usage };
    }
    case 'runFlagsEvent':
      return { flags: Object.entries(payload.flags).flatMap(([name, isSet]) => (isSet ? name : [])) };
    case 'runAttentionEvent':
      return { attention: payload.attention };
    case 'approvalEvent':
      return { pendingApprovals: row.pendingApprovals + (payload.request ? 1 : -1) };
    default:
      return {};
  }
}

/** A run's row after one of its events. It is pure, so a replay gives the same rows as following live. */
function reduceRun(
  row: RunRow | undefined,
  { runId, taskId, workerId, timestamp, event }: Envelope,
): RunRow | undefined {
  const plan = event.type === 'runEvent' ? event.payload.plan : undefined;
  const blank = {
    state: 'queued' as const,
    prompt: '',
    usage: null,
    endedAt: null,
    flags: [],
    attention: null,
    pendingApprovals: 0,
    workspaceMode: null,
    latestActivity: '',
  };
  const ids = { runId: runId!, taskId: taskId!, workerId: workerId! };
  const known =
    row ??
    (plan && {
      ...ids,
      adapter: plan.adapter,
      model: plan.model,
      ...(plan.name !== undefined && { name: plan.name }),
      ...(plan.title !== undefined && { title: plan.title }),
      ...blank,
      firstSeen: timestamp,
      lastEvent: timestamp,
    });
  return (
    known && {
      ...known,
      ...changesOf(event, known, timestamp),
      latestActivity: activityOf(event) ?? known.latestActivity,
      lastEvent: timestamp,
    }
  );
}

/** Every run of a journal, from its events. */
export class RunBoard {
  readonly rows = new Map<string, RunRow>();
  /** The instance id of each task's leader, by task id. */
  readonly owners = new Map<string, string>();

  apply(envelope: Envelope): void {
    const { runId, taskId, event } = envelope;
    if (event.type === 'taskEvent') this.owners.set(taskId!, event.payload.ownerClientInstanceId);
    if (event.type === 'reconcileEvent') this.owners.set(taskId!, event.payload.newOwnerClientInstanceId);
    if (event.type === 'retentionEvent') for (const pruned of event.payload.runIds) this.rows.delete(pruned);
    const row = runId === null ? undefined : reduceRun(this.rows.get(runId), envelope);
    if (row) this.rows.set(row.runId, row);
  }

  /** Sorts the runs: those that need a person, then the open ones, then the rest. Each group is newest first. */
  byUrgency(): RunRow[] {
    const rank = ({ attention, state }: RunRow): number => (attention ? 0 : isFinal(state) ? 2 : 1);
    return [...this.rows.values()].toReversed().toSorted((a, b) => rank(a) - rank(b));
  }
}
