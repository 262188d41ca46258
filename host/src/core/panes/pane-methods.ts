import { messageOf, RpcError } from '@crewd/protocol';
import type { Params, Result } from '@crewd/protocol';
import { connectToAttachSocket } from '../../keeper/attach-client.js';
import { service } from '../../system/injection.js';
import type { Service } from '../feature.js';
import { Jobs } from '../jobs.js';
import { Journal } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import type { Router } from '../rpc/router.js';
import { LaunchPlanner } from '../sessions/launch-planner.js';
import { Supervisor } from '../sessions/supervisor.js';
import { PaneFollower } from './pane-follower.js';
import { PaneOpener } from './pane-opener.js';

/**
 * How long to wait for the attach socket. A live keeper answers at once, and "try again" is better than a pane on a
 * dead socket.
 */
const MARKER_TIMEOUT_MS = 250;

@service()
export class PaneMethods implements Service {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly planner: LaunchPlanner,
    private readonly supervisor: Supervisor,
    private readonly opener: PaneOpener,
    private readonly follower: PaneFollower,
    private readonly jobs: Jobs,
  ) {}

  register(router: Router): void {
    router.add('pane/reopen', 'lead', (params) =>
      this.jobs.exclusively(`run:${params.runId}`, () => this.reopen(params)),
    );
  }

  private async reopen({ runId, displayPreference, callerEnv }: Params<'pane/reopen'>): Promise<Result<'pane/reopen'>> {
    const attachSocket = await this.liveSocketOf(runId);
    await this.follower.follow(runId);
    const { pane: current } = this.records.runs.get(runId);
    const options = { runId, attachSocket, preference: displayPreference, context: this.planner.contextFor(callerEnv) };
    const pane = current?.paneRef ? current : await this.opener.open(options);
    return { ...pane, sequence: this.journal.lastSequence };
  }

  private async liveSocketOf(runId: string): Promise<string> {
    const { state } = this.records.runs.get(runId);
    const path = this.supervisor.attachSocketOf(runId);
    if (path === undefined) {
      const cause = `run ${runId} has no live worker (state: ${state})`;
      throw new RpcError('no_live_worker', cause, 'A message to a waiting run starts one, with a pane.');
    }
    const socket = await connectToAttachSocket(path, MARKER_TIMEOUT_MS).catch((error: unknown) => {
      throw new RpcError(
        'no_live_worker',
        `the attach socket of run ${runId} is not live: ${messageOf(error)}`,
        'Try again.',
      );
    });
    socket.destroy();
    return path;
  }
}
