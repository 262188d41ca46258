import type { Params, Result, Run } from '@crewd/protocol';
import type { Service } from '../../core/feature.js';
import { Journal } from '../../core/journal/journal.js';
import type { Actor } from '../../core/rpc/actor.js';
import type { Router } from '../../core/rpc/router.js';
import { Tasks } from '../../core/runs/tasks.js';
import { service } from '../../system/injection.js';
import { startOf } from '../../system/text.js';
import { BriefNotices } from './brief-notices.js';
import { BriefStore, requireBrief } from './brief-store.js';

/** The most of a brief in one reply. Vendors cut a tool's result, some at about 10,000 tokens. */
const PIECE_CHARS = 16 * 1024;

@service()
export class BriefMethods implements Service {
  constructor(
    private readonly journal: Journal,
    private readonly tasks: Tasks,
    private readonly briefs: BriefStore,
    private readonly notices: BriefNotices,
  ) {}

  register(router: Router): void {
    // A display may not read a brief, since the text is unredacted.
    router.add('brief/get', 'lead', ({ taskId, revision }) => {
      const brief = this.briefs.get(taskId, revision);
      return { ...brief, text: this.briefs.textOf(brief) };
    });
    router.add('brief/status', 'read', ({ taskId }) => this.status(taskId));
    router.add('brief/revise', 'lead', (params, actor) => this.revise(params, actor));
  }

  /** As much of the latest brief as a worker should get in one reply. */
  pieceFor({ taskId }: Run, offset: number): Result<'coordination/task'>['brief'] {
    const brief = this.briefs.latest(taskId);
    if (!brief) return null;
    const whole = this.briefs.textOf(brief);
    const text = startOf(whole.slice(offset), PIECE_CHARS);
    const end = offset + text.length;
    return { revision: brief.revision, text, nextOffset: end < whole.length ? end : null };
  }

  private status(taskId: string): Result<'brief/status'> {
    return { ...this.briefs.get(taskId), runs: this.notices.statusOfRuns(taskId) };
  }

  private async revise({ taskId, text }: Params<'brief/revise'>, actor: Actor): Promise<Result<'brief/revise'>> {
    requireBrief(text, '$.text');
    const revised = await this.journal.commit((change) => {
      this.tasks.claim(change, taskId, actor);
      return { changed: this.briefs.revise(change, taskId, text), ...this.briefs.get(taskId) };
    });
    await this.notices.flush();
    return { ...revised, runs: this.notices.statusOfRuns(taskId), sequence: this.journal.lastSequence };
  }
}
