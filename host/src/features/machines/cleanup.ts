import type { Service } from '../../core/feature.js';
import { isTransient, Jobs } from '../../core/jobs.js';
import { Journal } from '../../core/journal/journal.js';
import { Log } from '../../core/journal/log.js';
import { SerialTask } from '../../system/concurrency.js';
import { service } from '../../system/injection.js';
import { Links } from './links.js';
import { RemoteWorkspaces } from './remote-workspaces.js';

/** Removes from their machines the workspaces that have been released here, as soon as each can be reached. */
@service()
export class RemoteCleanup implements Service {
  private readonly tasks = new Map<string, SerialTask>();

  constructor(
    private readonly journal: Journal,
    private readonly links: Links,
    private readonly workspaces: RemoteWorkspaces,
    private readonly jobs: Jobs,
    private readonly log: Log,
  ) {}

  start(): void {
    this.journal.onCommit((envelopes) => {
      if (envelopes.some(({ event }) => event.type === 'workspaceEvent' && event.payload.kind === 'leaseReleased'))
        this.request();
    });
    this.links.on('change', () => this.request());
    this.request();
  }

  async drain(): Promise<void> {
    await Promise.all([...this.tasks.values()].map((task) => task.run()));
  }

  request(): void {
    if (this.jobs.isStopping) return;
    for (const machine of new Set(this.workspaces.leftOver().map((each) => each.machine))) {
      const onError = (error: unknown): void =>
        isTransient(error) ? undefined : this.log.failure('cleanup_failed', error);
      if (!this.tasks.has(machine)) this.tasks.set(machine, new SerialTask(() => this.clean(machine), onError));
      this.tasks.get(machine)!.request();
    }
  }

  private async clean(machine: string): Promise<void> {
    for (const { leaseId } of this.workspaces.leftOver().filter((each) => each.machine === machine)) {
      if (!this.jobs.isStopping) await this.workspaces.remove(await this.links.connect(machine), leaseId);
    }
  }
}
