import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import type { Server, Socket } from 'node:net';
import { join } from 'node:path';
import { REPLAY_SOCKET_VARIABLE } from '@crewd/protocol/keeper';
import { scriptOf } from '../model/script.js';
import { FORMAT, readRecording } from '../recording/format.js';
import type { Recording } from '../recording/format.js';
import { StandInKeeper } from '../recording/stand-in-keeper.js';
import { Sandbox } from '../sandbox/sandbox.js';
import type { Scenario } from '../scenarios/scenario.js';
import { ReplayedWorld } from '../stage/replayed-world.js';
import { Venue } from '../stage/venue.js';
import { cannotSetUp, Skip } from '../stage/verdicts.js';
import type { Method, Setting } from './method.js';
import { perform } from './trial.js';

/** A replay takes a second or two. This allows for a machine that is very busy. */
const TIMEOUT_MS = 30_000;

/** Plays recordings through the adapter and one real daemon, with no vendor. */
export class Replay implements Method {
  private readonly setting: Setting;
  private readonly server: Server = createServer({ allowHalfOpen: true }, (daemon) => void this.standIn(daemon));
  /** By `CREW_REPLAY_HOME`, which is how a launch shows whose it is. An adapter might change HOME itself. */
  private readonly worlds = new Map<string | undefined, ReplayedWorld>();
  private socketDirectory: string | undefined;
  private venue: Promise<Venue> | undefined;

  constructor(setting: Setting) {
    this.setting = setting;
  }

  prepare(): Promise<string | null> {
    return Promise.resolve()
      .then(() => readRecording(this.setting.candidate.recordings, 'probe')?.vendorVersion ?? null)
      .catch(() => null);
  }

  async attempt(scenario: Scenario): Promise<string> {
    const recording = readRecording(this.setting.candidate.recordings, scenario.name);
    if (!recording) throw new Skip('the plugin has no recording of it');
    if (recording.format > FORMAT) throw new Skip('its recording was made by a newer crewd');
    if (recording.revision !== scenario.revision)
      throw new Skip('its recording is of another revision of this scenario');
    return this.play(scenario, recording);
  }

  async play(scenario: Scenario, recording: Recording): Promise<string> {
    const venue = await (this.venue ??= this.open()).catch(cannotSetUp);
    await venue.client.connection().catch(cannotSetUp);
    const makeWorld = (fail: (cause: string) => void): ReplayedWorld => {
      const world = new ReplayedWorld(venue, recording, fail);
      this.worlds.set(world.home, world);
      return world;
    };
    return perform(scenario, { ...this.setting, venue, makeWorld, hasRealModel: false, timeoutMs: TIMEOUT_MS });
  }

  async dispose(): Promise<void> {
    await (await this.venue?.catch(() => undefined))?.dispose();
    this.server.close();
    if (this.socketDirectory !== undefined) rmSync(this.socketDirectory, { recursive: true, force: true });
  }

  private async open(): Promise<Venue> {
    const { crewd } = this.setting.installation;
    const site = await Sandbox.create({ crewd, vendorDirectories: [], adapters: [], script: scriptOf({}) });
    // Not under TMPDIR, where a socket's path could be too long.
    this.socketDirectory = mkdtempSync('/tmp/crew-');
    site.env[REPLAY_SOCKET_VARIABLE] = join(this.socketDirectory, 'replay.sock');
    await once(this.server.listen(site.env[REPLAY_SOCKET_VARIABLE]), 'listening');
    // The vendor need not be installed, but the daemon must find some program.
    return new Venue(site, {
      ...this.setting,
      config: { bin: process.execPath, env: ['CREW_REPLAY_HOME'] },
      isTraced: true,
    });
  }

  private async standIn(daemon: Socket): Promise<void> {
    const keeper = new StandInKeeper(this.setting.installation.identify);
    keeper.once('launch', (spec) => this.worlds.get(spec.env.CREW_REPLAY_HOME)?.take(keeper, spec));
    let controlSocket = '';
    daemon.setEncoding('utf8').on('data', (piece: string) => (controlSocket += piece));
    // If this fails, the daemon finds nobody there, and says so.
    await once(daemon, 'end')
      .then(() => keeper.listen(controlSocket))
      .catch(() => undefined);
    daemon.end();
  }
}
