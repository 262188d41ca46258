import { rmSync } from 'node:fs';
import { messageOf, versionIn } from '@crewd/protocol';
import { scriptOf } from '../model/script.js';
import { FORMAT, writeRecording } from '../recording/format.js';
import type { Recording } from '../recording/format.js';
import { readTraces, recordLaunches } from '../recording/recorder.js';
import { Sandbox } from '../sandbox/sandbox.js';
import { scratchDirectory } from '../sandbox/site.js';
import { findVendorDirectories } from '../sandbox/vendor-directories.js';
import type { Scenario } from '../scenarios/scenario.js';
import { LiveWorld } from '../stage/live-world.js';
import { printedVersion } from '../stage/vendor-version.js';
import { Venue } from '../stage/venue.js';
import { cannotSetUp, Skip } from '../stage/verdicts.js';
import type { Method, Setting } from './method.js';
import { Replay } from './replay.js';
import { perform } from './trial.js';

const TIMEOUT_MS = 240_000;

const SHOWN_ROWS = 15;

/** It is what tells an author why a vendor did not go on. */
function lastScreenIn(traceDirectory: string): string {
  const last = readTraces(traceDirectory)
    .at(-1)
    ?.lines.findLast((line) => line.kind === 'screen');
  const rows = last?.screen.rows.filter((row) => /[\p{L}\p{N}]/u.test(row)).slice(-SHOWN_ROWS) ?? [];
  return last ? `\nThe last screen, read as ${last.reading.shows}:\n${rows.join('\n')}` : '';
}

/** Runs the real vendor against the scripted model, each scenario in a sandbox of its own. It can record that. */
export class Scripted implements Method {
  private readonly setting: Setting;
  /** Checks each new recording, if any are to be made. */
  private readonly replay: Replay | undefined;
  /** Shared, since a vendor may spend seconds unpacking itself there. */
  private readonly cache: string = scratchDirectory();
  private vendorDirectories: string[] = [];
  private vendorVersion: string | null = null;

  constructor(setting: Setting, records: boolean) {
    this.setting = setting;
    this.replay = records ? new Replay(setting) : undefined;
  }

  async prepare(): Promise<string | null> {
    const { installation, candidate } = this.setting;
    const { vendor, scripted } = candidate.adapter;
    if (!scripted)
      throw new Skip('the adapter has no `scripted`, so its vendor cannot be pointed at the scripted model');
    this.vendorDirectories = findVendorDirectories(installation.root, {
      ...vendor,
      command: candidate.config.bin ?? vendor.command,
    });
    if (this.vendorDirectories.length === 0)
      throw new Skip(`${vendor.title} was not found; install it with \`${vendor.install}\``);
    const { venue } = await this.open();
    this.vendorVersion = versionIn(await printedVersion(venue).finally(() => venue.dispose())) ?? null;
    return this.vendorVersion;
  }

  async attempt(scenario: Scenario): Promise<string> {
    const { sandbox, venue } = await this.open(scenario).catch(cannotSetUp);
    const { root, env, model } = sandbox;
    const world = new LiveWorld(env, model, this.replay && venue.traceDirectory);
    try {
      await venue.client.connection().catch(cannotSetUp);
      const detail = await perform(scenario, {
        ...this.setting,
        venue,
        makeWorld: () => world,
        hasRealModel: false,
        timeoutMs: TIMEOUT_MS,
      });
      if (!this.replay) return detail;
      const surroundings = { root, modelUrl: model.url, requests: model.requests, ownTexts: world.ownTexts };
      const launches = recordLaunches(venue.traceDirectory, { ...venue.paths, cache: this.cache }, surroundings);
      const { name, revision } = scenario;
      await this.keep(scenario, {
        format: FORMAT,
        scenario: name,
        revision,
        vendorVersion: this.vendorVersion,
        witnessed: world.witnessed,
        launches,
      });
      return `${detail}; recorded`;
    } catch (error) {
      if (error instanceof Error && !(error instanceof Skip)) error.message += lastScreenIn(venue.traceDirectory);
      throw error;
    } finally {
      await venue.dispose();
    }
  }

  async dispose(): Promise<void> {
    await this.replay?.dispose();
    rmSync(this.cache, { recursive: true, force: true });
  }

  /** A recording that does not replay is not kept. That says nothing against the adapter, which has just passed. */
  private async keep(scenario: Scenario, recording: Recording): Promise<void> {
    await this.replay!.play(scenario, recording).catch((error: unknown) => {
      throw new Skip(`it passed, but its recording did not replay, and was not kept: ${messageOf(error)}`);
    });
    writeRecording(this.setting.candidate.recordings, recording);
  }

  private async open(scenario?: Scenario): Promise<{ sandbox: Sandbox; venue: Venue }> {
    const { installation, candidate } = this.setting;
    const sandbox = await Sandbox.create({
      crewd: installation.crewd,
      vendorDirectories: this.vendorDirectories,
      adapters: [candidate.adapter],
      script: scriptOf({}),
      trusted: !scenario?.isUntrusted,
      setup: scenario?.setup,
    });
    sandbox.env.XDG_CACHE_HOME = this.cache;
    const { bin, delivery } = candidate.config;
    const config = { bin, ...(scenario?.setup === undefined ? { delivery } : sandbox.userSetup!.config) };
    return { sandbox, venue: new Venue(sandbox, { ...this.setting, config, isTraced: true }) };
  }
}
