import { messageOf, RunBoard } from '@crewd/protocol';
import type { Envelope, RuntimePaths } from '@crewd/protocol';
import type { Diff, Snapshot } from '../../../dashboard/dist/api.js';
import { SettingsSource } from '../../core/config/settings-source.js';
import { EventReader } from '../../core/journal/event-reader.js';
import { Records } from '../../core/journal/records.js';
import { Redactor } from '../../core/journal/redactor.js';
import { namesOf, readCatalog } from '../../core/plugins/catalog.js';
import { adaptersIn } from '../../core/plugins/plugin-loader.js';
import { Semaphore } from '../../system/concurrency.js';
import { inject, PATHS, service } from '../../system/injection.js';
import { Changes } from '../landing/index.js';

const READ_BYTES = 8 * 1024 * 1024;
const SHOWN_CHARS = 300_000;
const CONTEXT_LINES = 3;
const CUT = '\\ The rest is cut. `crewd diff` has all of it.';

function isChange(line: string): boolean {
  return line.startsWith('+') || line.startsWith('-');
}

/** Leaves out the unchanged lines that are far from any change. */
function fold(lines: string[]): string[] {
  const isFar = lines.map(
    (line, index) =>
      line.startsWith(' ') &&
      !lines.slice(Math.max(index - CONTEXT_LINES, 0), index + CONTEXT_LINES + 1).some(isChange),
  );
  return lines.flatMap((line, index) => (!isFar[index] ? line : isFar[index - 1] ? [] : '@@ …'));
}

function redactFile(file: string, redactor: Redactor): string {
  const start = file.indexOf('\n@@ ');
  if (start === -1) return redactor.detail(file.trimEnd(), Infinity);
  const body = file.slice(file.indexOf('\n', start + 1) + 1).replace(/\n$/, '');
  const lines = redactor.detail(body, Infinity).split('\n');
  const hidden = body.split('\n').filter(isChange).length - lines.filter(isChange).length;
  const note = hidden > 0 ? [`\\ Changed lines that a redaction hides: ${hidden}`] : [];
  return [redactor.detail(file.slice(0, start), Infinity), '@@', ...fold(lines), ...note].join('\n');
}

/**
 * Redacts and shortens a patch for display. The patch must hold each file whole, since part of a secret matches no
 * rule.
 */
async function readablePatch(patch: Buffer, redactor: Redactor): Promise<string> {
  const files = patch.toString('utf8', 0, READ_BYTES).split(/(?<=\n)(?=diff --git )/);
  const isWhole = patch.length <= READ_BYTES;
  let shown = '';
  for (const file of isWhole ? files : files.slice(0, -1)) {
    shown += `${redactFile(file, redactor)}\n`;
    if (shown.length > SHOWN_CHARS) return `${shown.slice(0, SHOWN_CHARS)}\n${CUT}`;
    // Yields between files, so that workers are not kept waiting.
    await new Promise(setImmediate);
  }
  return isWhole ? shown.trimEnd() : shown + CUT;
}

const RECENT_EVENTS = 100;

/** What the dashboard shows. Nothing here changes a record. */
@service()
export class Views {
  /** The runs as the page lists them. The board is filled on the first visit, and catches up on each later one. */
  private readonly board = new RunBoard();
  private sequence: number = 0;
  private marks: Snapshot['marks'] = {};
  private readonly diffs = new Semaphore(1);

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
      // Yields between pages, so that a long replay does not keep workers waiting.
      await new Promise(setImmediate);
    }
    const { sequence } = this;
    const recent = this.eventsAfter(Math.max(sequence - RECENT_EVENTS, 0));
    const runs = [...this.board.rows.values()];
    return { repository: this.paths.repository, sequence, runs, recent, marks: this.readMarks() };
  }

  /** Gives one page of events. */
  eventsAfter(afterSequence: number, runId?: string): Envelope[] {
    return this.events.page({ afterSequence, runId }).map(({ json }) => JSON.parse(json) as Envelope);
  }

  async diff(runId: string, isWanted: () => boolean): Promise<Diff> {
    try {
      const { leaseId } = this.records.runs.get(runId);
      if (leaseId === undefined) return { reason: 'It has no workspace of its own: what it did is in your checkout.' };
      const patch = await this.diffs.run(async () => (isWanted() ? this.changes.preview(leaseId) : null));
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
