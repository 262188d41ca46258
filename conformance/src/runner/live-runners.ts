import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { installHint, messageOf, versionIn } from '@crewd/protocol';
import { Skip, throwSetupFailure } from '../context/checks.js';
import type { Scenario } from '../context/scenario-context.js';
import { readVersionOutput, TestDaemon } from '../context/test-daemon.js';
import { LiveDriver } from '../context/vendor-driver.js';
import { scriptOf } from '../model/script.js';
import { FORMAT, writeRecording } from '../recording/format.js';
import type { Recording } from '../recording/format.js';
import { readTraces, recordLaunches } from '../recording/recorder.js';
import { findVendorDirectories, Sandbox } from '../sandbox/sandbox.js';
import { scratchDirectory, TestProject } from '../sandbox/test-project.js';
import { ReplayRunner } from './replay-runner.js';
import { runScenario } from './scenario-runner.js';
import type { RunnerOptions, ScenarioRunner } from './scenario-runner.js';

const SCRIPTED_TIMEOUT_MS = 240_000;
const SHOWN_ROWS = 15;
const ACCOUNT_TIMEOUT_MS = 300_000;

/** Formats the vendor's last screen for a failure message. It shows the adapter's author why the vendor stopped. */
function lastScreenIn(traceDirectory: string): string {
  const last = readTraces(traceDirectory)
    .at(-1)
    ?.lines.findLast((line) => line.kind === 'screen');
  const rows = last?.screen.rows.filter((row) => /[\p{L}\p{N}]/u.test(row)).slice(-SHOWN_ROWS) ?? [];
  return last ? `\nThe last screen, read as ${last.reading.shows}:\n${rows.join('\n')}` : '';
}

/** Runs each scenario in its own sandbox, on the real vendor with the scripted model, and optionally records it. */
export class ScriptedRunner implements ScenarioRunner {
  private readonly options: RunnerOptions;
  /** Verifies each new recording. Undefined when not recording. */
  private readonly replay: ReplayRunner | undefined;
  /** One cache directory for all the sandboxes, because a vendor may spend seconds unpacking itself there. */
  private readonly cache: string = scratchDirectory();
  private vendorDirectories: string[] = [];
  private vendorVersion: string | null = null;

  constructor(options: RunnerOptions, records: boolean) {
    this.options = options;
    this.replay = records ? new ReplayRunner(options) : undefined;
  }

  async prepare(): Promise<string | null> {
    const { installation, candidate } = this.options;
    const { vendor, scripted } = candidate.adapter;
    if (!scripted)
      throw new Skip('the adapter has no `scripted`, so its vendor cannot be pointed at the scripted model');
    this.vendorDirectories = findVendorDirectories(installation.root, {
      ...vendor,
      command: candidate.config.bin ?? vendor.command,
    });
    if (this.vendorDirectories.length === 0) throw new Skip(`${vendor.title} was not found. ${installHint(vendor)}`);
    const { daemon } = await this.createDaemon();
    this.vendorVersion = versionIn(await readVersionOutput(daemon).finally(() => daemon.dispose())) ?? null;
    return this.vendorVersion;
  }

  async run(scenario: Scenario): Promise<string> {
    const { sandbox, daemon } = await this.createDaemon(scenario).catch(throwSetupFailure);
    const { root, env, model } = sandbox;
    const driver = new LiveDriver(env, model, daemon.traceDirectory);
    try {
      await daemon.client.connection().catch(throwSetupFailure);
      const detail = await runScenario(scenario, {
        ...this.options,
        daemon,
        createDriver: () => driver,
        hasRealModel: false,
        timeoutMs: SCRIPTED_TIMEOUT_MS,
      });
      if (!this.replay) return detail;
      const scrubberOptions = { root, modelUrl: model.url, requests: model.requests, ownTexts: driver.ownTexts };
      const launches = recordLaunches(daemon.traceDirectory, { ...daemon.paths, cache: this.cache }, scrubberOptions);
      const { name, revision } = scenario;
      await this.saveRecording(scenario, {
        format: FORMAT,
        scenario: name,
        revision,
        vendorVersion: this.vendorVersion,
        witnessed: driver.recordedValues,
        launches,
      });
      return `${detail}; recorded`;
    } catch (error) {
      if (error instanceof Error && !(error instanceof Skip)) error.message += lastScreenIn(daemon.traceDirectory);
      throw error;
    } finally {
      await daemon.dispose();
    }
  }

  async dispose(): Promise<void> {
    await this.replay?.dispose();
    rmSync(this.cache, { recursive: true, force: true });
  }

  /**
   * Saves a recording if it replays. If not, the scenario is skipped and not failed, because the adapter has just
   * passed it live.
   */
  private async saveRecording(scenario: Scenario, recording: Recording): Promise<void> {
    await this.replay!.play(scenario, recording).catch((error: unknown) => {
      throw new Skip(`it passed, but its recording did not replay, and was not kept: ${messageOf(error)}`);
    });
    writeRecording(this.options.candidate.recordings, recording);
  }

  private async createDaemon(scenario?: Scenario): Promise<{ sandbox: Sandbox; daemon: TestDaemon }> {
    const { installation, candidate } = this.options;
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
    return { sandbox, daemon: new TestDaemon(sandbox, { ...this.options, config, isTraced: true }) };
  }
}

/** Runs scenarios on the real vendor with the user's own settings and account. Only Crew's state is temporary. */
export class AccountRunner implements ScenarioRunner {
  private readonly options: RunnerOptions;
  private readonly directory: string;

  constructor(options: RunnerOptions, directory: string) {
    this.options = options;
    this.directory = directory;
  }

  async prepare(): Promise<string | null> {
    const daemon = this.createDaemon();
    const printed = await readVersionOutput(daemon).finally(() => daemon.dispose());
    const { vendor } = this.options.candidate.adapter;
    if (printed === '') throw new Skip(`${vendor.title} was not found, or did not start. ${installHint(vendor)}`);
    return versionIn(printed) ?? null;
  }

  async run(scenario: Scenario): Promise<string> {
    if (!scenario.suitsRealModel) throw new Skip('it needs a scripted model; add --scripted');
    const daemon = this.createDaemon();
    const createDriver = (): LiveDriver => new LiveDriver(daemon.project.env);
    return runScenario(scenario, {
      ...this.options,
      daemon,
      createDriver,
      hasRealModel: true,
      timeoutMs: ACCOUNT_TIMEOUT_MS,
    }).finally(() => daemon.dispose());
  }

  dispose(): Promise<void> {
    return Promise.resolve();
  }

  private createDaemon(): TestDaemon {
    const { installation, candidate } = this.options;
    const { bin, delivery, model, extraArgs, env } = candidate.config;
    const root = scratchDirectory();
    const variables = { ...(process.env as Record<string, string>), CREW_STATE_DIR: join(root, 'state') };
    const project = new TestProject(installation.crewd, root, this.directory, variables);
    return new TestDaemon(project, {
      ...this.options,
      config: { bin, delivery, model, extraArgs, env },
      isTraced: false,
    });
  }
}
