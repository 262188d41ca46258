import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import type { Server, Socket } from 'node:net';
import { join } from 'node:path';
import { REPLAY_SOCKET_VARIABLE } from '@crewd/protocol/keeper';
import { Skip, throwSetupFailure } from '../context/checks.js';
import type { Scenario } from '../context/scenario-context.js';
import { TestDaemon } from '../context/test-daemon.js';
import { ReplayDriver } from '../context/vendor-driver.js';
import { scriptOf } from '../model/script.js';
import { FakeKeeper } from '../recording/fake-keeper.js';
import { FORMAT, readRecording } from '../recording/format.js';
import type { Recording } from '../recording/format.js';
import { Sandbox } from '../sandbox/sandbox.js';
import { runScenario } from './scenario-runner.js';
import type { RunnerOptions, ScenarioRunner } from './scenario-runner.js';

/** A replay takes a second or two. This allows for a machine that is very busy. */
const TIMEOUT_MS = 30_000;
const NO_MODEL = 'http://model.invalid';

/** Plays recordings through the adapter and one real daemon, with no vendor. */
export class ReplayRunner implements ScenarioRunner {
  private readonly options: RunnerOptions;
  private readonly server: Server = createServer(
    { allowHalfOpen: true },
    (socket) => void this.startFakeKeeper(socket),
  );
  /**
   * The drivers by `CREW_REPLAY_HOME`, which ties a launch to its scenario. HOME cannot be the key, because an adapter
   * may change it.
   */
  private readonly drivers = new Map<string | undefined, ReplayDriver>();
  private socketDirectory: string | undefined;
  private daemon: Promise<TestDaemon> | undefined;

  constructor(options: RunnerOptions) {
    this.options = options;
  }

  prepare(): Promise<string | null> {
    return Promise.resolve()
      .then(() => readRecording(this.options.candidate.recordings, 'probe')?.vendorVersion ?? null)
      .catch(() => null);
  }

  async run(scenario: Scenario): Promise<string> {
    const recording = readRecording(this.options.candidate.recordings, scenario.name);
    if (!recording) throw new Skip('the plugin has no recording of it');
    if (recording.format > FORMAT) throw new Skip('its recording was made by a newer crewd');
    if (recording.revision !== scenario.revision)
      throw new Skip('its recording is of another revision of this scenario');
    return this.play(scenario, recording);
  }

  async play(scenario: Scenario, recording: Recording): Promise<string> {
    const daemon = await (this.daemon ??= this.createDaemon()).catch(throwSetupFailure);
    await daemon.client.connection().catch(throwSetupFailure);
    const createDriver = (fail: (cause: string) => void): ReplayDriver => {
      const driver = new ReplayDriver(daemon, recording, fail);
      this.drivers.set(driver.home, driver);
      // The adapter may read the vendor's settings, as it did when it was recorded.
      const trusted = scenario.isUntrusted ? [] : [daemon.project.repository];
      const { files = {} } =
        this.options.candidate.adapter.scripted?.setup({ modelUrl: NO_MODEL, home: driver.home, trusted }) ?? {};
      for (const [name, content] of Object.entries(files)) daemon.project.write(join(driver.home, name), content);
      return driver;
    };
    return runScenario(scenario, { ...this.options, daemon, createDriver, hasRealModel: false, timeoutMs: TIMEOUT_MS });
  }

  async dispose(): Promise<void> {
    await (await this.daemon?.catch(() => undefined))?.dispose();
    this.server.close();
    if (this.socketDirectory !== undefined) rmSync(this.socketDirectory, { recursive: true, force: true });
  }

  private async createDaemon(): Promise<TestDaemon> {
    const { crewd } = this.options.installation;
    const project = await Sandbox.create({ crewd, vendorDirectories: [], adapters: [], script: scriptOf({}) });
    // Use /tmp, because a socket path under TMPDIR could be too long.
    this.socketDirectory = mkdtempSync('/tmp/crew-');
    project.env[REPLAY_SOCKET_VARIABLE] = join(this.socketDirectory, 'replay.sock');
    await once(this.server.listen(project.env[REPLAY_SOCKET_VARIABLE]), 'listening');
    // Node is configured as the vendor's program, because the daemon must find one and the vendor may not be installed.
    return new TestDaemon(project, {
      ...this.options,
      config: { bin: process.execPath, env: ['CREW_REPLAY_HOME'] },
      isTraced: true,
    });
  }

  private async startFakeKeeper(socket: Socket): Promise<void> {
    const keeper = new FakeKeeper(this.options.installation.identify);
    keeper.once('launch', (spec) => this.drivers.get(spec.env.CREW_REPLAY_HOME)?.playNextLaunch(keeper, spec));
    let controlSocket = '';
    socket.setEncoding('utf8').on('data', (piece: string) => (controlSocket += piece));
    // Ignore a failure to listen: the daemon then cannot connect, and reports that.
    await once(socket, 'end')
      .then(() => keeper.listen(controlSocket))
      .catch(() => undefined);
    socket.end();
  }
}
