import { join } from 'node:path';
import { messageOf } from '@crewd/protocol';
import type { NumberedFact, WorkerExit } from '@crewd/protocol/keeper';
import type { Evidence, Observation, ScreenReading } from '@crewd/protocol/plugin';
import type { Clock } from '../../system/clock.js';
import { readFollowed, START } from '../../system/file-reader.js';
import type { FollowedFile } from '../../system/file-reader.js';
import { findOldest } from '../../system/file-watcher.js';
import type { LoadedAdapter, StateJson } from '../plugins/loaded-adapter.js';
import { trace } from './keeper-client.js';
import type { KeeperClient } from './keeper-client.js';
import type { EvidenceProgress, LaunchRecord } from './launches.js';
import type { LiveWorker, SessionServices } from './live-worker.js';
import { Recorder } from './recorder.js';
import type { Observed } from './recorder.js';

/** How long one reading of files may keep the event loop, so that a long transcript delays no other run. */
const SLICE_MS = 20;

/** What one piece of evidence meant, and the progress just after it. */
interface Step {
  observed: Observed[];
  progress: EvidenceProgress;
}

/** The session's state, as far as it affects how evidence is recorded. */
export interface SessionStatus {
  /** Whether Crew has decided to stop the worker. From then on, only its exit and its usage are recorded. */
  isStopping: boolean;
  interruptedTurn: number | undefined;
}

/** Whether an observation still counts once the worker is being stopped. */
function isAboutEnd({ type }: Observed): boolean {
  return type === 'exit' || type === 'usage';
}

/**
 * A deadline given as a time of day, as adapters and stored records give it. It is postponed by however long the
 * machine sleeps.
 */
class Deadline {
  private time: number = Infinity;
  private dueAt: number = Infinity;

  constructor(private readonly clock: Clock) {}

  msUntil(time: number): number {
    if (time !== this.time) [this.time, this.dueAt] = [time, this.clock.now() + time - this.clock.date()];
    return Math.max(this.dueAt - this.clock.now(), time - this.clock.date());
  }
}

/** Gives the file that a `follow` observation names. A file that is already followed keeps its cursor. */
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
    const observed = steps[index]!.observed.filter(({ type }) => type !== 'usage');
    if (!observed.every((observation) => observation.type === 'text' && observation.partOf !== undefined)) break;
    if (observed.length > 0) storable = index;
  }
  return storable;
}

/**
 * Feeds evidence through the adapter's interpreter. The progress is stored in the same change as the events that it
 * produced, so after a crash the next daemon reads on from exactly there.
 */
export class EvidenceReader implements LiveWorker {
  readonly runId: string;
  observationCount: number = 0;
  private progress: EvidenceProgress;
  private steps: Step[] = [];
  private readonly wake = new Deadline(this.services.clock);
  private readonly heldEnd = new Deadline(this.services.clock);
  private readonly recorder = new Recorder(this, this.services);
  /** The adapter's latest error. The same one is logged only once in a row. */
  private lastFailure: string | undefined;
  private exit: { status: WorkerExit; number: number } | undefined;

  constructor(
    private stored: LaunchRecord,
    readonly adapter: LoadedAdapter,
    readonly keeper: KeeperClient,
    private readonly session: () => SessionStatus,
    private readonly services: SessionServices,
  ) {
    this.runId = stored.runId;
    this.progress = stored.progress;
  }

  get launch(): Readonly<LaunchRecord> {
    return this.stored;
  }

  get adapterState(): StateJson {
    return this.progress.state;
  }

  get hasChannel(): boolean {
    return this.stored.tracking.hasChannel === true;
  }

  get followedPaths(): string[] {
    return Object.values(this.progress.files).map(({ path }) => path);
  }

  /** The time until the reader next has something to do, even if no evidence comes. */
  get dueInMs(): number {
    return Math.min(this.wake.msUntil(this.progress.wakeAt ?? Infinity), this.heldEnd.msUntil(this.heldUntil));
  }

  /** The time at which a turn ends that only subagents have kept open. An interrupt ends the turn at once. */
  private get heldUntil(): number {
    const { heldEnd } = this.stored.tracking;
    if (!heldEnd) return Infinity;
    const isInterrupted = this.session().interruptedTurn === this.services.records.runs.get(this.runId).turns;
    return isInterrupted ? 0 : (heldEnd.settleAt ?? Infinity);
  }

  readScreen(): ScreenReading {
    const { screen } = this.keeper.view;
    const reading = this.adapter.readScreen(screen, this.adapterState);
    trace(this.stored, { kind: 'screen', screen, reading });
    return reading;
  }

  /** Interprets and stores everything that there is now. */
  async drain(): Promise<void> {
    // Checked before reading: a worker that has gone writes nothing more, so the read that follows is complete.
    const isKeeperGone = this.keeper.link.isClosed;
    for (let isDone = false; !isDone;) {
      const startedAt = this.services.clock.date();
      for (const fact of this.keeper.takeFacts()) this.takeFact(fact);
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
   * Handles the deadlines that have passed. Call it only after reading all that was written before `now`, or unread
   * evidence would pass for silence. False if the adapter then asked for another file.
   */
  private takeTime(now: number): boolean {
    const { launch, adapter } = this;
    const known = this.followedPaths;
    const wakeAt = this.progress.wakeAt ?? Infinity;
    if (now >= wakeAt && this.wake.msUntil(wakeAt) <= 0) this.interpret({ kind: 'wake', at: now }, {});
    if (now >= this.heldUntil && this.heldEnd.msUntil(this.heldUntil) <= 0)
      this.advance([{ type: 'silence', until: now, interruptedTurn: this.session().interruptedTurn }], {});
    if (!launch.tracking.ready && adapter.vendor.readyOnComposer && this.showsComposer()) {
      this.interpret({ kind: 'wake', at: now, isReady: true }, {});
      this.advance([{ type: 'ready' }], {});
    }
    return this.followedPaths.every((path) => known.includes(path));
  }

  private showsComposer(): boolean {
    try {
      return this.readScreen().shows === 'composer';
    } catch {
      // The screen watcher meets the same error, and reports it.
      return false;
    }
  }

  private takeExit(): void {
    const unknown: WorkerExit = { kind: 'exit', exitCode: null, signal: null, stopped: false };
    const { status = unknown, number = this.progress.lastFact } = this.exit ?? {};
    // A change that failed earlier may have left an exit step queued.
    if (!this.steps.some(({ observed }) => observed[0]?.type === 'exit')) {
      this.advance([{ type: 'exit', status }], { lastFact: number });
    }
  }

  /** Reads the followed files, including any that an entry asks to follow. False if the deadline came first. */
  private readFiles(deadline: number): boolean {
    const read = new Set<string>();
    const nextTag = (): string | undefined => Object.keys(this.progress.files).find((tag) => !read.has(tag));
    for (let tag = nextTag(); tag !== undefined; read.add(tag), tag = nextTag()) {
      const file = this.locate(tag);
      for (const reading of readFollowed(file)) {
        const moved = { files: { ...this.progress.files, [tag]: { ...file, cursor: reading.cursor } } };
        const at = this.services.clock.date();
        if (reading.kind === 'entry') this.interpret({ kind: 'entry', tag, entry: reading.entry, at }, moved);
        else if (reading.kind === 'rewound') this.interpret({ kind: 'rewound', tag, at }, moved);
        else this.advance(reading.kind === 'unreadable' ? [{ type: 'unreadable', detail: reading.detail }] : [], moved);
        if (this.progress.files[tag]?.path !== file.path) break;
        if (at > deadline) return false;
      }
    }
    return true;
  }

  private locate(tag: string): FollowedFile {
    const file = this.progress.files[tag]!;
    const path = file.search?.isFound === false && findOldest(file.search.directory, file.search.matching);
    if (!path) return file;
    const found = { ...file, path, search: { ...file.search!, isFound: true } };
    this.advance([], { files: { ...this.progress.files, [tag]: found } });
    return found;
  }

  private traceEvidence(evidence: Evidence, { lastFact, files }: Partial<EvidenceProgress>): void {
    const file = 'tag' in evidence ? files![evidence.tag]! : undefined;
    const place = file ? `${file.path} ${file.cursor.offset} ${file.cursor.anchor}` : String(lastFact);
    trace(this.launch, {
      kind: 'evidence',
      evidence,
      place,
      file: file && { path: file.path, format: file.format },
    });
  }

  private interpret(evidence: Evidence, moved: Partial<EvidenceProgress>): void {
    const isFromVendor = evidence.kind !== 'wake';
    if (isFromVendor) this.traceEvidence(evidence, moved);
    try {
      const { state, observations, wakeAt = null } = this.adapter.interpret(this.progress.state, evidence);
      if (isFromVendor || observations.length > 0) trace(this.launch, { kind: 'interpreted', state, observations });
      this.observationCount += observations.length;
      const files = { ...(moved.files ?? this.progress.files) };
      const observed: Observed[] = [];
      for (const observation of observations) {
        if (observation.type === 'unfollow') delete files[observation.tag];
        else if (observation.type !== 'follow') observed.push(observation);
        else files[observation.tag] = followed(observation, files[observation.tag]);
      }
      // Drops a wake time that has passed, which would wake the adapter endlessly.
      const hasPassed = evidence.kind === 'wake' && wakeAt !== null && wakeAt <= evidence.at;
      this.advance(observed, { ...moved, state, files, wakeAt: hasPassed ? null : wakeAt });
    } catch (error) {
      const clearedWake = evidence.kind === 'wake' ? { wakeAt: null } : {};
      const detail = messageOf(error);
      if (detail !== this.lastFailure) this.services.log.failure('plugin_failed', error);
      trace(this.launch, { kind: 'pluginFailed', detail });
      this.lastFailure = detail;
      this.advance([{ type: 'pluginFailed', detail }], { ...moved, ...clearedWake });
    }
  }

  private advance(observed: Observed[], moved: Partial<EvidenceProgress>): void {
    this.progress = { ...this.progress, ...moved };
    // Most evidence yields no observation, and only moves the progress of the previous step.
    const last = this.steps.at(-1);
    if (last && observed.length === 0) last.progress = this.progress;
    else this.steps.push({ observed, progress: this.progress });
  }

  private async store(): Promise<void> {
    const steps = this.steps.slice(0, countStorable(this.steps));
    const observed = steps.flatMap((step) => step.observed);
    const progress = steps.at(-1)?.progress;
    // Skips the fsync for file content that yielded no observation, since it can be read again after a crash.
    if (!progress || (observed.length === 0 && progress.lastFact === this.launch.progress.lastFact)) return;

    await this.recorder.loadFor(observed);
    this.stored = await this.services.editors.commit(this.runId, (editor) => {
      const record = { ...structuredClone(this.launch), progress };
      this.recorder.record(editor, record, this.session().isStopping ? observed.filter(isAboutEnd) : observed);
      this.services.launches.save(record);
      return record;
    });
    this.steps = this.steps.slice(steps.length);
    this.keeper.link.tell('acknowledge', { through: progress.lastFact });
  }
}
