import { CrewError, messageOf, systemCodeOf } from '@crewd/protocol';
import type { RuntimePaths } from '@crewd/protocol';
import { inject, singleton } from 'tsyringe';
import type { Settings } from '../config/settings.js';
import { Log } from '../journal/log.js';
import { Records } from '../journal/records.js';
import { adapterOf, Launches } from '../launching/launches.js';
import type { LaunchRecord } from '../launching/launches.js';
import { RunEditors } from '../runs/run-editor.js';
import { removeUnfinishedFiles } from '../system/private-files.js';
import { PATHS } from '../system/tokens.js';
import { Leases } from '../workspaces/leases.js';
import { KeeperLink } from './keeper-link.js';
import { removeStrays } from './remains.js';
import { Supervisor } from './supervisor.js';

/** Runs once, before any client is accepted: adopts the workers that are alive and settles the runs of the rest. */
@singleton()
export class Recovery {
  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly records: Records,
    private readonly editors: RunEditors,
    private readonly launches: Launches,
    private readonly leases: Leases,
    private readonly supervisor: Supervisor,
    private readonly log: Log,
  ) {}

  /** A successor gives up no worker: it fails instead, so that the release before it can take them back. */
  async recover(settings: Settings, isSuccessor: boolean): Promise<void> {
    await removeStrays(this.paths, this.launches).catch((error: unknown) => this.log.failure('cleanup_failed', error));
    for (const directory of [this.paths.artifacts, this.paths.briefs]) removeUnfinishedFiles(directory);
    await Promise.all(this.launches.live().map((record) => this.recoverWorker(record, settings, isSuccessor)));
    await this.leases.discardUnfinished();
    const queued = this.records.runs.all({ 'ended = ?': false }).filter(({ state }) => state === 'queued');
    await Promise.all(
      queued.map(({ runId }) =>
        this.editors.commit(runId, (editor) => editor.releaseWorker('the daemon restarted before the run could start')),
      ),
    );
  }

  private async recoverWorker(record: LaunchRecord, settings: Settings, isSuccessor: boolean): Promise<void> {
    let link: KeeperLink | undefined;
    try {
      link = await KeeperLink.connect(record.sockets.control);
      await this.supervisor.adopt(record, await adapterOf(record, settings.pluginSources), link);
      this.log.write('info', 'worker_adopted', `run ${record.runId}`);
    } catch (error) {
      if (isSuccessor && link?.isClosed === false && record.process) {
        throw new CrewError(
          `it cannot adopt the worker of run ${record.runId}: ${messageOf(error)}`,
          'Mend that, or cancel that run.',
        );
      }
      await link?.call('stop').catch(() => undefined);
      link?.close();
      const isGone = systemCodeOf(error) === 'ENOENT' || systemCodeOf(error) === 'ECONNREFUSED';
      const reason = isGone
        ? 'its worker was gone when the daemon started again'
        : `its worker could not be adopted: ${messageOf(error)}`;
      this.log.write('warning', 'worker_not_adopted', `run ${record.runId}: ${reason}`);
      await this.supervisor.writeOff(record, reason);
    }
  }
}
