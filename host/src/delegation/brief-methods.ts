import type { Params, Result, Run } from '@crewd/protocol';
import { singleton } from 'tsyringe';
import { Journal } from '../journal/journal.js';
import type { Caller } from '../rpc/caller.js';
import type { Methods, Router } from '../rpc/router.js';
import { BriefStore, requireBrief } from '../tasks/brief-store.js';
import { Tasks } from '../tasks/tasks.js';
import { BriefNotices } from './brief-notices.js';

/** Vendors cut a tool's result, some at about 10,000 tokens. */
const PIECE_CHARS = 16 * 1024;

@singleton()
export class BriefMethods implements Methods {
  constructor(
    private readonly journal: Journal,
    private readonly tasks: Tasks,
    private readonly briefs: BriefStore,
    private readonly notices: BriefNotices,
  ) {}

  register(router: Router): void {
    // Not for a display, since the text is unredacted.
    router.add('brief/get', 'lead', ({ taskId, revision }) => {
      const brief = this.briefs.get(taskId, revision);
      return { ...brief, text: this.briefs.textOf(brief) };
    });
    router.add('brief/status', 'read', ({ taskId }) => this.status(taskId));
    router.add('brief/revise', 'lead', (params, caller) => this.revise(params, caller));
  }

  /** As much of the latest brief as a worker should get in one reply. */
  pieceFor({ taskId }: Run, offset: number): Result<'coordination/task'>['brief'] {
    const brief = this.briefs.latest(taskId);
    if (!brief) return null;
    const whole = this.briefs.textOf(brief);
    const text = whole.slice(offset, offset + PIECE_CHARS).replace(/[\ud800-\udbff]$/, '');
    const end = offset + text.length;
    return { revision: brief.revision, text, nextOffset: end < whole.length ? end : null };
  }

  private status(taskId: string): Result<'brief/status'> {
    return { ...this.briefs.get(taskId), runs: this.notices.standings(taskId) };
  }

  private async revise({ taskId, text }: Params<'brief/revise'>, caller: Caller): Promise<Result<'brief/revise'>> {
    requireBrief(text, '$.text');
    const revised = await this.journal.commit((change) => {
      this.tasks.claim(change, taskId, caller);
      return { changed: this.briefs.revise(change, taskId, text), ...this.briefs.get(taskId) };
    });
    await this.notices.flush();
    return { ...revised, runs: this.notices.standings(taskId), sequence: this.journal.lastSequence };
  }
}
