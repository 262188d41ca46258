import { mkdtempSync } from 'node:fs';
import { basename, join } from 'node:path';
import { messageOf } from '@crewd/protocol';
import type { WorkerSpec } from '@crewd/protocol/keeper';
import type { ModelRequest } from '../model/script.js';
import type { Recording } from '../recording/format.js';
import { LaunchPlayer } from '../recording/launch-player.js';
import type { Playhouse } from '../recording/launch-player.js';
import { Ids } from '../recording/placeholders.js';
import type { StandInKeeper } from '../recording/stand-in-keeper.js';
import { TraceFile } from '../recording/trace-file.js';
import type { Venue } from './venue.js';
import type { World } from './world.js';

/** A recording in place of the vendor. Several can share one daemon, each with a HOME of its own. */
export class ReplayedWorld implements World {
  readonly home: string;
  readonly env: Record<string, string>;
  readonly requests: ModelRequest[] = [];
  private readonly recording: Recording;
  private readonly traceDirectory: string;
  private readonly house: Playhouse;
  private readonly players: LaunchPlayer[] = [];
  private readonly keepers: StandInKeeper[] = [];
  /** For each meeting, the means to wake whichever side came first. */
  private readonly waiting = new Map<string, () => void>();

  constructor(venue: Venue, recording: Recording, fail: (cause: string) => void) {
    const { root, paths: runtime, env } = venue.site;
    this.recording = recording;
    this.traceDirectory = venue.traceDirectory;
    this.home = mkdtempSync(join(root, 'home-'));
    this.env = { ...env, HOME: this.home, CREW_REPLAY_HOME: this.home };
    const paths = { ...venue.paths, home: this.home };
    this.house = { root, paths, runtime, ids: new Ids(), fail, meet: (name) => this.meet(name) };
  }

  play(): void {}

  note(): void {}

  meet(name: string): Promise<void> {
    const other = this.waiting.get(name);
    other?.();
    return other ? Promise.resolve() : new Promise((wake) => this.waiting.set(name, wake));
  }

  witness<Value>(name: string): Promise<Value> {
    if (Object.hasOwn(this.recording.witnessed, name)) return Promise.resolve(this.recording.witnessed[name] as Value);
    return Promise.reject(new Error(`the recording does not say "${name}"; record it again`));
  }

  holdUp(): string | undefined {
    return this.players.at(-1)?.waitingFor;
  }

  close(): void {
    for (const keeper of this.keepers) keeper.close();
  }

  /** Plays the next launch of the recording. */
  take(keeper: StandInKeeper, { directory }: WorkerSpec): void {
    const recorded = this.recording.launches[this.keepers.push(keeper) - 1];
    if (!recorded) return this.house.fail('it was launched more often than in the recording');
    const player = new LaunchPlayer(
      this.house,
      recorded,
      new TraceFile(this.traceDirectory, basename(directory)),
      keeper,
    );
    this.players.push(player);
    return void player.play().catch((error: unknown) => this.house.fail(messageOf(error)));
  }
}
