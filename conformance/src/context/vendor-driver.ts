import { mkdtempSync } from 'node:fs';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '@crewd/protocol';
import type { WorkerSpec } from '@crewd/protocol/keeper';
import type { ModelRequest, Script } from '../model/script.js';
import type { ScriptedModel } from '../model/scripted-model.js';
import type { FakeKeeper } from '../recording/fake-keeper.js';
import type { Recording } from '../recording/format.js';
import { LaunchPlayer } from '../recording/launch-player.js';
import type { ReplayEnvironment } from '../recording/launch-player.js';
import { IdPlaceholders } from '../recording/placeholders.js';
import { readTraces } from '../recording/recorder.js';
import { TraceFile } from '../recording/trace-file.js';
import type { TraceLine } from '../recording/trace-file.js';
import type { TestDaemon } from './test-daemon.js';

const POLL_MS = 15;

/** A scenario's access to everything outside Crew: a live vendor and its model, or a recording of them. */
export interface VendorDriver {
  /** The worker's HOME. */
  home: string;
  /** The caller's environment for a launch. */
  env: Record<string, string>;
  /**
   * The requests that the scripted model received. Read them only in the callbacks of `recordOrReplay` and `syncPoint`,
   * because a replay has none.
   */
  requests: ModelRequest[];
  setScript(script: Script): void;
  /** Marks a text as the scenario's own, so that the scrubber keeps it in the recording. */
  keepText(text: string): void;
  /**
   * Waits until the vendor of the latest launch reaches a named point. A live driver polls `isReached`; a replay waits
   * for the step with that name.
   */
  syncPoint(name: string, isReached: () => boolean): Promise<void>;
  /**
   * Returns a fact from outside Crew. A live driver calls `read` and records the value. A replay returns the recorded
   * value, which holds because the vendor was sent the same input.
   */
  recordOrReplay<Value>(name: string, read: () => Value | Promise<Value>): Promise<Value>;
  /** What a replay is waiting for, if anything. */
  waitingFor(): string | undefined;
  /** What has happened so far in each launch. It is empty where nothing is traced. */
  traces(): TraceLine[][];
  /** Throws if the adapter did not do as in its recording, in a way that the scenario could not see. */
  checkReplay(): void;
  close(): void;
}

/** Drives a real vendor, with a scripted model or the user's own, and collects what a recording needs. */
export class LiveDriver implements VendorDriver {
  readonly env: Record<string, string>;
  readonly recordedValues: Record<string, unknown> = {};
  readonly ownTexts: string[] = [];
  private readonly model: ScriptedModel | undefined;
  private readonly traceDirectory: string | undefined;
  private readonly traceFiles = new Map<string, TraceFile>();
  private isClosed: boolean = false;

  constructor(env: Record<string, string>, model?: ScriptedModel, traceDirectory?: string) {
    this.env = env;
    this.model = model;
    this.traceDirectory = traceDirectory;
  }

  get home(): string {
    return this.env.HOME!;
  }

  get requests(): ModelRequest[] {
    return this.model?.requests ?? [];
  }

  setScript(script: Script): void {
    if (!this.model) return;
    this.model.script = (request) => {
      const reply = script(request);
      this.ownTexts.push([reply.text ?? []].flat().join(''), reply.reasoning ?? '');
      return reply;
    };
  }

  keepText(text: string): void {
    this.ownTexts.push(text);
  }

  async syncPoint(name: string, isReached: () => boolean): Promise<void> {
    while (!isReached() && !this.isClosed) await sleep(POLL_MS);
    if (this.traceDirectory && !this.isClosed)
      readTraces(this.traceDirectory).at(-1)?.file.append({ kind: 'syncPoint', name });
  }

  async recordOrReplay<Value>(name: string, read: () => Value | Promise<Value>): Promise<Value> {
    return (this.recordedValues[name] = await read());
  }

  waitingFor(): undefined {
    return undefined;
  }

  traces(): TraceLine[][] {
    for (const file of this.traceDirectory ? TraceFile.allIn(this.traceDirectory) : [])
      if (!this.traceFiles.has(file.path)) this.traceFiles.set(file.path, file);
    return [...this.traceFiles.values()].map((file) => (file.read(), file.history));
  }

  checkReplay(): void {}

  close(): void {
    this.isClosed = true;
  }
}

/** Replays a recording in place of the vendor. Several drivers can share one daemon, each with its own HOME. */
export class ReplayDriver implements VendorDriver {
  readonly home: string;
  readonly env: Record<string, string>;
  readonly requests: ModelRequest[] = [];
  private readonly recording: Recording;
  private readonly traceDirectory: string;
  private readonly environment: ReplayEnvironment;
  private readonly players: LaunchPlayer[] = [];
  private readonly keepers: FakeKeeper[] = [];
  /** For each sync point, the function that wakes the side that arrived first: the scenario or the player. */
  private readonly waitingAtSyncPoint = new Map<string, () => void>();

  constructor(daemon: TestDaemon, recording: Recording, fail: (cause: string) => void) {
    const { root, paths: runtime, env } = daemon.project;
    this.recording = recording;
    this.traceDirectory = daemon.traceDirectory;
    this.home = mkdtempSync(join(root, 'home-'));
    this.env = { ...env, HOME: this.home, CREW_REPLAY_HOME: this.home };
    const paths = { ...daemon.paths, home: this.home };
    this.environment = {
      root,
      paths,
      runtime,
      ids: new IdPlaceholders(),
      fail,
      syncPoint: (name) => this.syncPoint(name),
    };
  }

  setScript(): void {}

  keepText(): void {}

  syncPoint(name: string): Promise<void> {
    const other = this.waitingAtSyncPoint.get(name);
    other?.();
    return other ? Promise.resolve() : new Promise((wake) => this.waitingAtSyncPoint.set(name, wake));
  }

  recordOrReplay<Value>(name: string): Promise<Value> {
    if (Object.hasOwn(this.recording.witnessed, name)) return Promise.resolve(this.recording.witnessed[name] as Value);
    return Promise.reject(new Error(`the recording does not say "${name}"; record it again`));
  }

  waitingFor(): string | undefined {
    return this.players.at(-1)?.waitingFor;
  }

  traces(): TraceLine[][] {
    return this.players.map((player) => player.readTrace());
  }

  checkReplay(): void {
    for (const player of this.players) player.checkReadings();
  }

  close(): void {
    for (const keeper of this.keepers) keeper.close();
  }

  /** Plays the next launch of the recording. */
  playNextLaunch(keeper: FakeKeeper, { directory }: WorkerSpec): void {
    const recorded = this.recording.launches[this.keepers.push(keeper) - 1];
    if (!recorded) return this.environment.fail('it was launched more often than in the recording');
    const player = new LaunchPlayer(
      this.environment,
      recorded,
      new TraceFile(this.traceDirectory, basename(directory)),
      keeper,
    );
    this.players.push(player);
    return void player.play().catch((error: unknown) => this.environment.fail(messageOf(error)));
  }
}
