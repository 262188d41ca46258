import { messageOf, RunBoard } from '@crewd/protocol';
import type { Envelope, RuntimePaths } from '@crewd/protocol';
import { inject, singleton } from 'tsyringe';
import type { Diff, Snapshot } from '../../dashboard/dist/api.js';
import { SettingsSource } from '../config/settings-source.js';
import { EventReader } from '../journal/event-reader.js';
import { Records } from '../journal/records.js';
import { Redactor } from '../journal/redactor.js';
import { namesOf, readCatalog } from '../plugins/catalog.js';
import { adaptersIn } from '../plugins/plugin-loader.js';
import { PATHS } from '../system/tokens.js';
import { Turns } from '../system/turns.js';
import { Changes } from '../workspaces/changes.js';
import { readablePatch } from './readable-patch.js';

const RECENT_EVENTS = 100;

/** What the dashboard shows. Nothing here changes a record. */
@singleton()
export class Views {
  /** It is filled on the first visit, and catches up on each later one. */
  private readonly board = new RunBoard();
  private sequence: number = 0;
  private marks: Snapshot['marks'] = {};
  private readonly diffs = new Turns(1);

  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly settings: SettingsSource,
    private readonly events: EventReader,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly changes: Changes,
  ) {}

  async snapshot(): Promise<Snapshot> {
    for (let page: Envelope[]; (page = this.eventsAfter(this.sequence)).length > 0;) {
      for (const envelope of page) this.board.apply(envelope);
      this.sequence = page.at(-1)!.sequence;
      // Workers must not wait for a long replay.
      await new Promise(setImmediate);
    }
    const { sequence } = this;
    const recent = this.eventsAfter(Math.max(sequence - RECENT_EVENTS, 0));
    const runs = [...this.board.rows.values()];
    return { repository: this.paths.repository, sequence, runs, recent, marks: this.readMarks() };
  }

  /** One page. */
  eventsAfter(afterSequence: number, runId?: string): Envelope[] {
    return this.events.page({ afterSequence, runId }).map(({ json }) => JSON.parse(json) as Envelope);
  }

  async diff(runId: string, isWanted: () => boolean): Promise<Diff> {
    try {
      const { leaseId } = this.records.runs.get(runId);
      if (leaseId === undefined) return { reason: 'It has no workspace of its own: what it did is in your checkout.' };
      const patch = await this.diffs.take(async () => (isWanted() ? this.changes.preview(leaseId) : null));
      if (patch === null) return { reason: 'Its workspace was released, and nothing in it needed saving.' };
      if (patch.length === 0) return { reason: 'It has no changes that your checkout lacks.' };
      return { patch: await readablePatch(patch, this.redactor) };
    } catch (error) {
      return { reason: this.redactor.detail(`Its changes cannot be read: ${messageOf(error)}.`) };
    }
  }

  private readMarks(): Snapshot['marks'] {
    try {
      const manifests = adaptersIn(readCatalog(this.settings.read().pluginSources)).map(({ manifest }) => manifest);
      this.marks = Object.fromEntries(manifests.flatMap((each) => namesOf(each).map((name) => [name, each.mark])));
    } catch {
      // A config file that is half edited must not blank the page.
    }
    return this.marks;
  }
}
