import { messageOf, RpcError } from '@crewd/protocol';
import type { Params, Result } from '@crewd/protocol';
import { singleton } from 'tsyringe';
import { Journal } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import { connectToAttachSocket } from '../keeper/attach-client.js';
import { LaunchPlanner } from '../launching/launch-planner.js';
import { PaneFollower } from '../panes/pane-follower.js';
import { PaneOpener } from '../panes/pane-opener.js';
import type { Methods, Router } from '../rpc/router.js';
import { Supervisor } from '../supervision/supervisor.js';

/** A live keeper answers at once. It is better to say "try again" than to open a pane on a dead socket. */
const MARKER_TIMEOUT_MS = 250;

@singleton()
export class PaneMethods implements Methods {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly planner: LaunchPlanner,
    private readonly supervisor: Supervisor,
    private readonly opener: PaneOpener,
    private readonly follower: PaneFollower,
  ) {}

  register(router: Router): void {
    router.add('pane/reopen', 'lead', (params) => this.supervisor.exclusively(params.runId, () => this.reopen(params)));
  }

  private async reopen({ runId, displayPreference, callerEnv }: Params<'pane/reopen'>): Promise<Result<'pane/reopen'>> {
    const attachSocket = await this.liveSocketOf(runId);
    await this.follower.follow(runId);
    const { pane: current } = this.records.runs.get(runId);
    const order = { runId, attachSocket, preference: displayPreference, context: this.planner.contextFor(callerEnv) };
    const pane = current?.paneRef ? current : await this.opener.open(order);
    return { ...pane, sequence: this.journal.lastSequence };
  }

  private async liveSocketOf(runId: string): Promise<string> {
    const { state } = this.records.runs.get(runId);
    const path = this.supervisor.sessionOf(runId)?.worker.record.sockets.attach;
    if (path === undefined) {
      const cause = `run ${runId} has no live worker (state: ${state})`;
      throw new RpcError('invalid_params', cause, 'A message to a waiting run starts one, with a pane.');
    }
    const socket = await connectToAttachSocket(path, MARKER_TIMEOUT_MS).catch((error: unknown) => {
      throw new RpcError(
        'invalid_params',
        `the attach socket of run ${runId} is not live: ${messageOf(error)}`,
        'Try again.',
      );
    });
    socket.destroy();
    return path;
  }
}
