import { CrewError, messageOf, systemCodeOf } from '@crewd/protocol';
import type { RuntimePaths } from '@crewd/protocol';
import { inject, PATHS, service } from '../../system/injection.js';
import { removeUnfinishedFiles } from '../../system/private-files.js';
import { SettingsSource } from '../config/settings-source.js';
import type { Settings } from '../config/settings.js';
import type { Service } from '../feature.js';
import { Log } from '../journal/log.js';
import { Records } from '../journal/records.js';
import { RunEditors } from '../runs/run-editor.js';
import { Leases } from '../workspaces/leases.js';
import type { KeeperLink } from './keeper-link.js';
import { Keepers } from './keepers.js';
import { adapterOf, Launches } from './launches.js';
import type { LaunchRecord } from './launches.js';
import { Supervisor } from './supervisor.js';

/** Runs once, before any client is accepted: adopts the workers that are alive and settles the runs of the rest. */
@service()
export class Recovery implements Service {
  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly records: Records,
    private readonly editors: RunEditors,
    private readonly launches: Launches,
    private readonly leases: Leases,
    private readonly supervisor: Supervisor,
    private readonly log: Log,
    private readonly keepers: Keepers,
    private readonly settings: SettingsSource,
  ) {}

  /**
   * A successor daemon fails if it cannot adopt a live worker, so that the previous release can take the workers back.
   */
  async start({ isSuccessor }: { isSuccessor: boolean }): Promise<void> {
    const settings = this.settings.read();
    await this.keepers.cleanUpLeftovers().catch((error: unknown) => this.log.failure('cleanup_failed', error));
    removeUnfinishedFiles(this.paths.artifacts);
    await Promise.all(this.launches.live().map((record) => this.recoverWorker(record, settings, isSuccessor)));
    await this.leases.discardUnfinished();
    const queued = this.records.openRuns().filter(({ state }) => state === 'queued');
    await Promise.all(
      queued.map(({ runId }) =>
        this.editors.commit(runId, (editor) => editor.releaseWorker('the daemon restarted before the run could start')),
      ),
    );
  }

  private async recoverWorker(record: LaunchRecord, settings: Settings, isSuccessor: boolean): Promise<void> {
    let link: KeeperLink | undefined;
    try {
      link = await this.keepers.connect(record.sockets.control);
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
      const gone = record.process
        ? 'its worker was gone when the daemon started again'
        : 'the daemon died before its worker had started';
      const reason = isGone ? gone : `its worker could not be adopted: ${messageOf(error)}`;
      this.log.write('warning', 'worker_not_adopted', `run ${record.runId}: ${reason}`);
      await this.supervisor.recordDeadWorker(record, reason);
    }
  }
}
