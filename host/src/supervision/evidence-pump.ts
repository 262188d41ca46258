import { join } from 'node:path';
import { clock, messageOf } from '@crewd/protocol';
import type { NumberedFact, WorkerExit } from '@crewd/protocol/keeper';
import type { Evidence, Observation } from '@crewd/protocol/plugin';
import { injectable } from 'tsyringe';
import { Launches } from '../launching/launches.js';
import type { Bookmark } from '../launching/launches.js';
import { RunEditors } from '../runs/run-editor.js';
import { findOldest } from '../tailing/file-finder.js';
import { readFollowed, START } from '../tailing/file-reader.js';
import type { FollowedFile } from '../tailing/file-reader.js';
import { LiveWorker } from './live-worker.js';
import { Recorder } from './recorder.js';
import type { Finding } from './recorder.js';
import { trace } from './trace.js';

/** How long one reading of files may keep the event loop, so that a long transcript delays no other run. */
const SLICE_MS = 20;

/** What one piece of evidence meant, and the bookmark just after it. */
interface Step {
  findings: Finding[];
  bookmark: Bookmark;
}

/** A time of day, as adapters and stored records give it, that is put off by however long the machine sleeps before it. */
class Deadline {
  private time: number = Infinity;
  private dueAt: number = Infinity;

  msUntil(time: number): number {
    if (time !== this.time) [this.time, this.dueAt] = [time, clock.now() + time - Date.now()];
    return Math.max(this.dueAt - clock.now(), time - Date.now());
  }
}

/** Asking again for the same file keeps the place in it. */
function followed(
  { path, matching, format }: Extract<Observation, { type: 'follow' }>,
  known: FollowedFile | undefined,
): FollowedFile {
  if (matching === undefined) return known?.path === path ? known : { path, format, cursor: START };
  if (known?.search?.directory === path && known.search.matching === matching) return known;
  return { path: join(path, matching), search: { directory: path, matching, isFound: false }, format, cursor: START };
}

/** How many steps can be stored now. A message that may still grow waits, so that it is redacted whole. */
function countStorable(steps: Step[]): number {
  let storable = steps.length;
  for (let index = steps.length - 1; index >= 0; index--) {
    const findings = steps[index]!.findings.filter(({ type }) => type !== 'usage');
    if (!findings.every((finding) => finding.type === 'text' && finding.partOf !== undefined)) break;
    if (findings.length > 0) storable = index;
  }
  return storable;
}

/**
 * Feeds evidence through the adapter's interpreter. The bookmark is stored in the same change as the events that it
 * produced, so after a crash the next daemon reads on from exactly there.
 */
@injectable()
export class EvidencePump {
  private bookmark: Bookmark;
  private steps: Step[] = [];
  private readonly wake = new Deadline();
  private readonly heldEnd = new Deadline();
  private exit: { status: WorkerExit; number: number } | undefined;

  constructor(
    private readonly worker: LiveWorker,
    private readonly recorder: Recorder,
    private readonly editors: RunEditors,
    private readonly launches: Launches,
  ) {
    this.bookmark = worker.record.bookmark;
  }

  get followedPaths(): string[] {
    return Object.values(this.bookmark.files).map(({ path }) => path);
  }

  /** How soon it next has something to do, even if no evidence comes. */
  get dueInMs(): number {
    return Math.min(this.wake.msUntil(this.bookmark.wakeAt ?? Infinity), this.heldEnd.msUntil(this.heldUntil));
  }

  private get heldUntil(): number {
    const { record, abandonedTurn } = this.worker;
    return record.tally.heldEnd && abandonedTurn !== undefined ? 0 : (record.tally.heldEnd?.settleAt ?? Infinity);
  }

  /** Interprets and stores everything that there is now. */
  async drain(): Promise<void> {
    // Noted first: a worker found gone has nothing more to write, so what is read after this is all there is.
    const isKeeperGone = this.worker.link.isClosed;
    for (let isDone = false; !isDone;) {
      const startedAt = Date.now();
      for (const fact of this.worker.facts.splice(0)) this.takeFact(fact);
      isDone = this.readFiles(startedAt + SLICE_MS);
      if (isDone) isDone = this.takeTime(startedAt);
      if (isDone && (this.exit || isKeeperGone)) this.takeExit();
      await this.store();
      if (!isDone) await new Promise(setImmediate);
    }
  }

  private takeFact({ number, ...fact }: NumberedFact): void {
    const moved = { lastFact: number };
    if (fact.kind === 'exit') this.exit = { status: fact, number };
    else if (fact.kind === 'input') this.advance([{ type: 'input' }], moved);
    else if (fact.kind === 'answer')
      this.advance([{ type: 'answer', approvalId: fact.questionId, decision: fact.isYes ? 'approve' : 'deny' }], moved);
    else if (fact.kind === 'dropped')
      this.advance([{ type: 'unreadable', detail: `the keeper dropped ${fact.what}` }], moved);
    else this.interpret(fact, moved);
  }

  /**
   * Only once all that was written before `now` has been read: silence means something only then. False if that made
   * the adapter ask for another file.
   */
  private takeTime(now: number): boolean {
    const { record, adapter } = this.worker;
    const known = this.followedPaths;
    const wakeAt = this.bookmark.wakeAt ?? Infinity;
    if (now >= wakeAt && this.wake.msUntil(wakeAt) <= 0) this.interpret({ kind: 'wake', at: now }, {});
    if (now >= this.heldUntil && this.heldEnd.msUntil(this.heldUntil) <= 0)
      this.advance([{ type: 'silence', until: now }], {});
    if (!record.tally.ready && adapter.vendor.readyOnComposer && this.showsComposer()) {
      this.interpret({ kind: 'wake', at: now, isReady: true }, {});
      this.advance([{ type: 'ready' }], {});
    }
    return this.followedPaths.every((path) => known.includes(path));
  }

  private showsComposer(): boolean {
    try {
      return this.worker.readScreen().shows === 'composer';
    } catch {
      // The lookout meets the same error, and reports it.
      return false;
    }
  }

  private takeExit(): void {
    const unknown: WorkerExit = { kind: 'exit', exitCode: null, signal: null, stopped: false };
    const { status = unknown, number = this.bookmark.lastFact } = this.exit ?? {};
    // A change that failed earlier may have left one queued.
    if (!this.steps.some(({ findings }) => findings[0]?.type === 'exit')) {
      this.advance([{ type: 'exit', status }], { lastFact: number });
    }
  }

  /** False if it ran out of time. A file that an entry asks to follow is read in the same pass. */
  private readFiles(deadline: number): boolean {
    const read = new Set<string>();
    const nextTag = (): string | undefined => Object.keys(this.bookmark.files).find((tag) => !read.has(tag));
    for (let tag = nextTag(); tag !== undefined; read.add(tag), tag = nextTag()) {
      const file = this.locate(tag);
      for (const reading of readFollowed(file)) {
        const moved = { files: { ...this.bookmark.files, [tag]: { ...file, cursor: reading.cursor } } };
        const at = Date.now();
        if (reading.kind === 'entry') this.interpret({ kind: 'entry', tag, entry: reading.entry, at }, moved);
        else if (reading.kind === 'rewound') this.interpret({ kind: 'rewound', tag, at }, moved);
        else this.advance(reading.kind === 'unreadable' ? [{ type: 'unreadable', detail: reading.detail }] : [], moved);
        if (this.bookmark.files[tag]?.path !== file.path) break;
        if (at > deadline) return false;
      }
    }
    return true;
  }

  private locate(tag: string): FollowedFile {
    const file = this.bookmark.files[tag]!;
    const path = file.search?.isFound === false && findOldest(file.search.directory, file.search.matching);
    if (!path) return file;
    const found = { ...file, path, search: { ...file.search!, isFound: true } };
    this.advance([], { files: { ...this.bookmark.files, [tag]: found } });
    return found;
  }

  private traceEvidence(evidence: Evidence, { lastFact, files }: Partial<Bookmark>): void {
    const file = 'tag' in evidence ? files![evidence.tag]! : undefined;
    const place = file ? `${file.path} ${file.cursor.offset} ${file.cursor.anchor}` : String(lastFact);
    trace(this.worker.record, {
      kind: 'evidence',
      evidence,
      place,
      file: file && { path: file.path, format: file.format },
    });
  }

  private interpret(evidence: Evidence, moved: Partial<Bookmark>): void {
    if (evidence.kind !== 'wake') this.traceEvidence(evidence, moved);
    try {
      const { state, observations, wakeAt = null } = this.worker.adapter.interpret(this.bookmark.state, evidence);
      const files = { ...(moved.files ?? this.bookmark.files) };
      const findings: Finding[] = [];
      for (const observation of observations) {
        if (observation.type === 'unfollow') delete files[observation.tag];
        else if (observation.type !== 'follow') findings.push(observation);
        else files[observation.tag] = followed(observation, files[observation.tag]);
      }
      // A time that has passed would wake it for ever.
      const isSpent = evidence.kind === 'wake' && wakeAt !== null && wakeAt <= evidence.at;
      this.advance(findings, { ...moved, state, files, wakeAt: isSpent ? null : wakeAt });
    } catch (error) {
      const spent = evidence.kind === 'wake' ? { wakeAt: null } : {};
      this.advance([{ type: 'unreadable', detail: messageOf(error) }], { ...moved, ...spent });
    }
  }

  private advance(findings: Finding[], moved: Partial<Bookmark>): void {
    this.bookmark = { ...this.bookmark, ...moved };
    this.worker.state = this.bookmark.state;
    // Most evidence means nothing, and only moves the bookmark of the step before it.
    const last = this.steps.at(-1);
    if (last && findings.length === 0) last.bookmark = this.bookmark;
    else this.steps.push({ findings, bookmark: this.bookmark });
  }

  private async store(): Promise<void> {
    const steps = this.steps.slice(0, countStorable(this.steps));
    const findings = steps.flatMap((step) => step.findings);
    const bookmark = steps.at(-1)?.bookmark;
    // File content that meant nothing can be read again after a crash, so it is not worth an fsync.
    if (!bookmark || (findings.length === 0 && bookmark.lastFact === this.worker.record.bookmark.lastFact)) return;

    this.worker.record = await this.editors.commit(this.worker.runId, (editor) => {
      const record = { ...structuredClone(this.worker.record), bookmark };
      this.recorder.record(editor, record, findings);
      this.launches.save(record);
      return record;
    });
    this.steps = this.steps.slice(steps.length);
    this.worker.link.tell('acknowledge', { through: bookmark.lastFact });
  }
}
