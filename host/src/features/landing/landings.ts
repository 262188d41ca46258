import { ACTIONS, RpcError } from '@crewd/protocol';
import type { Landing } from '@crewd/protocol';
import type { InboxEntry } from '../../core/feature.js';
import { Journal } from '../../core/journal/journal.js';
import type { Change } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import { Redactor } from '../../core/journal/redactor.js';
import { CallerEnvironments } from '../../core/runs/environments.js';
import { RunEditors } from '../../core/runs/run-editor.js';
import { LaunchPlanner } from '../../core/sessions/launch-planner.js';
import type { LaunchContext } from '../../core/sessions/launch-planner.js';
import { Clock } from '../../system/clock.js';
import { service } from '../../system/injection.js';
import { withRemedy } from '../../system/remedies.js';
import { LANDINGS } from './tables.js';
import { describeLanding, retryOf } from './wording.js';

/** The fields of a landing that is about to be built afresh. */
export const UNBUILT = {
  state: 'queued',
  reason: null,
  candidate: null,
  commits: [],
  conflicts: [],
  verificationId: null,
  log: null,
  workerRunId: null,
  messageId: null,
} satisfies Partial<Landing>;

export function isInQueue({ state }: Landing): boolean {
  return state === 'queued' || state === 'verifying';
}

/** The unsuccessful landings that nothing has settled. */
export function landingEntries(records: Records): InboxEntry[] {
  return records
    .table(LANDINGS)
    .all({ pending: true })
    .map((landing) => ({
      id: landing.landingId,
      kind: 'landing',
      runId: landing.runId,
      since: landing.endedAt!,
      detail: describeLanding(landing),
      actions: [retryOf(landing), ACTIONS.dismiss(landing.landingId)],
    }));
}

/** The stored landings, and for each open one the config and the environment that it was asked for with. */
@service()
export class Landings {
  /** These are never stored, since an environment holds secrets. */
  private readonly contexts = new Map<string, LaunchContext>();

  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly editors: RunEditors,
    private readonly planner: LaunchPlanner,
    private readonly environments: CallerEnvironments,
    private readonly clock: Clock,
  ) {}

  get(landingId: string): Landing {
    return this.records.table(LANDINGS).get(landingId);
  }

  /** The landings that have not ended, in the order of the queue. */
  open(): Landing[] {
    return this.records
      .table(LANDINGS)
      .all({ ended: false })
      .toSorted((a, b) => a.queuedAt.localeCompare(b.queuedAt));
  }

  latestIn(leaseId: string): Landing | undefined {
    return this.records.table(LANDINGS).last({ leaseId });
  }

  /** After a crash, a landing has the daemon's environment until a caller supplies its own. */
  contextOf({ landingId }: Landing): LaunchContext {
    return this.contexts.get(landingId) ?? this.planner.contextFor(this.environments.byJob.get(`landing:${landingId}`));
  }

  supply({ landingId, endedAt }: Landing, context: () => LaunchContext): void {
    if (endedAt !== null || this.environments.byJob.has(`landing:${landingId}`)) return;
    this.contexts.set(landingId, context());
    this.environments.byJob.set(`landing:${landingId}`, this.contexts.get(landingId)!.callerEnv);
  }

  append(change: Change, landing: Landing): Landing {
    this.editors.open(change, landing.runId).append({ type: 'landingEvent', payload: { landing } });
    return landing;
  }

  /** Changes a landing inside a change. Refuses one that has ended meanwhile, as by a cancel. */
  amend(change: Change, landingId: string, changes: Partial<Landing>): Landing {
    const stored = this.get(landingId);
    if (stored.endedAt === null) return this.append(change, { ...stored, ...changes });
    throw new RpcError('already_decided', `that landing has ended (state: ${stored.state})`, 'Nothing was changed.');
  }

  update({ landingId }: Landing, changes: Partial<Landing>): Promise<Landing> {
    return this.journal.commit((change) => this.amend(change, landingId, changes));
  }

  async end(landing: Landing, changes: Partial<Landing>): Promise<Landing> {
    const ended = await this.update(landing, { ...changes, endedAt: this.clock.timestamp() });
    this.contexts.delete(landing.landingId);
    this.environments.byJob.delete(`landing:${landing.landingId}`);
    return ended;
  }

  /** An error as a landing's reason. */
  explain(error: unknown): NonNullable<Landing['reason']> {
    return this.redactor.detail(withRemedy(error));
  }
}
