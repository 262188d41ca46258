import { messageOf } from '@crewd/protocol';
import type { Result } from '@crewd/protocol';
import type { Service } from '../../core/feature.js';
import { Records } from '../../core/journal/records.js';
import { Redactor } from '../../core/journal/redactor.js';
import type { Router } from '../../core/rpc/router.js';
import { Semaphore } from '../../system/concurrency.js';
import { service } from '../../system/injection.js';
import { Changes } from '../landing/index.js';
import { readablePatch } from './readable-patch.js';

/** Gives runs' changes for a page. Nothing here changes a record. */
@service()
export class Previews implements Service {
  private readonly slots = new Semaphore(1);

  constructor(
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly changes: Changes,
  ) {}

  register(router: Router): void {
    router.add('run/preview', 'read', ({ runId }, { gone }) => this.preview(runId, gone));
  }

  private async preview(runId: string, gone: AbortSignal | undefined): Promise<Result<'run/preview'>> {
    const { leaseId, workspaceMode } = this.records.runs.get(runId);
    if (workspaceMode === undefined) return { reason: 'It has not started, so it has no workspace.' };
    if (leaseId === undefined) return { reason: 'It has no workspace of its own: what it did is in your checkout.' };
    try {
      const patch = await this.slots.run(async () => (gone?.aborted ? null : this.changes.preview(leaseId)));
      if (patch === null) return { reason: 'Its workspace was released, and nothing in it needed saving.' };
      if (patch.length === 0) return { reason: 'It has no changes that your checkout lacks.' };
      return await readablePatch(patch, this.redactor);
    } catch (error) {
      return { reason: this.redactor.detail(`Its changes cannot be read: ${messageOf(error)}.`) };
    }
  }
}
