import { clock } from '@crewd/protocol';
import type { MethodName, Params, Result } from '@crewd/protocol';
import type { Adapter, AdapterCapabilities, ScriptedVendor } from '@crewd/protocol/plugin';
import { scriptOf } from '../model/script.js';
import type { Reply, Script } from '../model/script.js';
import { check } from './checks.js';
import { RunHandle } from './run-handle.js';
import type { WaitResult } from './run-handle.js';
import { CANDIDATE_NAME } from './test-daemon.js';
import type { Candidate, TestDaemon } from './test-daemon.js';
import type { VendorDriver } from './vendor-driver.js';

type StartOptions = Partial<Pick<Params<'run/start'>, 'adapter' | 'permissionMode' | 'workspaceMode'>>;

export interface ScenarioContextOptions {
  candidate: Candidate;
  daemon: TestDaemon;
  driver: VendorDriver;
  hasRealModel: boolean;
  /** Aborts when the scenario is over. */
  signal: AbortSignal;
}

/** The API that a scenario is written against. It is the same for a live vendor and a recorded one. */
export class ScenarioContext {
  readonly adapter: Adapter;
  readonly capabilities: AdapterCapabilities;
  readonly daemon: TestDaemon;
  readonly driver: VendorDriver;
  readonly hasRealModel: boolean;
  readonly runIds: string[] = [];
  /** What the scenario waits for, to explain a timeout. */
  waitingFor: string = 'a run to start';
  private readonly signal: AbortSignal;

  constructor({ candidate, daemon, driver, hasRealModel, signal }: ScenarioContextOptions) {
    this.adapter = candidate.adapter;
    this.capabilities = candidate.manifest.capabilities;
    this.daemon = daemon;
    this.driver = driver;
    this.hasRealModel = hasRealModel;
    this.signal = signal;
  }

  /** Returns one of the adapter's `scripted` helpers, and fails the scenario if the adapter lacks it. */
  scriptedHelper<Name extends keyof ScriptedVendor>(name: Name): NonNullable<ScriptedVendor[Name]> {
    const helper = this.adapter.scripted?.[name];
    check(helper !== undefined, `the adapter has no scripted.${name}, which this scenario needs`);
    return helper;
  }

  setScript(script: Script | Record<string, Reply | Reply[]>): void {
    this.driver.setScript(typeof script === 'function' ? script : scriptOf(script));
  }

  async call<Method extends MethodName>(method: Method, params: Params<Method>): Promise<Result<Method>> {
    this.signal.throwIfAborted();
    return this.daemon.client.call(method, params);
  }

  /** Labels `work`, so that a timeout can say what the scenario was waiting for. */
  waitFor<Value>(what: string, work: Promise<Value>): Promise<Value> {
    this.waitingFor = what;
    return work;
  }

  async start(prompt: string, options: StartOptions = {}): Promise<RunHandle> {
    this.driver.keepText(prompt);
    const permissionMode = this.defaultPermissionMode();
    return this.track(
      await this.call('run/start', {
        adapter: CANDIDATE_NAME,
        prompt,
        permissionMode,
        ...options,
        callerEnv: this.driver.env,
      }),
    );
  }

  /** Starts a new run that continues the conversation of an ended run. */
  async resume({ runId: priorRunId }: RunHandle, prompt: string): Promise<RunHandle> {
    this.driver.keepText(prompt);
    return this.track(await this.call('run/retry', { priorRunId, prompt, resume: true, callerEnv: this.driver.env }));
  }

  /**
   * Sends the prompts one at a time, waiting for each turn to end. They go to one run, or to a new run each if the
   * adapter takes no follow-ups.
   */
  async sendEach(
    prompts: string[],
    onTurnEnd: (result: WaitResult, index: number) => Promise<void> | void,
  ): Promise<void> {
    let run: RunHandle | undefined;
    for (const [index, prompt] of prompts.entries()) {
      if (run && this.capabilities.steering !== 'none') await run.send(prompt);
      else run = await this.start(prompt);
      await onTurnEnd(await run.waitForTurnEnd(), index);
    }
  }

  /** Waits until the model has been sent a prompt with these words. */
  waitForModelPrompt(words: string): Promise<void> {
    const isReached = (): boolean => this.driver.requests.some(({ prompt }) => prompt.includes(words));
    return this.waitFor(`the model to be asked "${words}"`, this.driver.syncPoint(`asked: ${words}`, isReached));
  }

  /**
   * Lets a live vendor run for `ms`, so that unwanted behaviour has time to show. A replay plays the steps recorded in
   * that time.
   */
  async letVendorRun(name: string, ms: number): Promise<void> {
    const until = clock.now() + ms;
    await this.waitFor(
      name,
      this.driver.syncPoint(name, () => clock.now() >= until),
    );
    // The daemon stores evidence one turn of its event loop after reading it, and a round trip outlasts that turn.
    await this.call('runtime/status', {});
  }

  /**
   * Creates a hold for a model reply: pass `released` as the reply's `after`, and call `release` to let it go. A replay
   * also waits for `release` before it plays the vendor's later steps.
   */
  holdReply(name: string): { released: Promise<void>; release(): Promise<void> } {
    let resolveHold!: () => void;
    const released = new Promise<void>((resolve) => (resolveHold = resolve));
    return {
      released,
      release: () =>
        this.waitFor(
          name,
          this.driver.syncPoint(name, () => true),
        ).then(resolveHold),
    };
  }

  private defaultPermissionMode(): StartOptions['permissionMode'] {
    const { permissionModes = ['default'] } = this.adapter.vendor;
    if (this.capabilities.workspaceControl === 'readOnly') return 'readonly';
    return permissionModes.includes('default') ? 'default' : permissionModes.at(-1);
  }

  private track({ runId }: { runId: string }): RunHandle {
    this.runIds.push(runId);
    return new RunHandle(this, runId);
  }
}

/** A test of one claim about an adapter. A scenario has no vendor-specific code. */
export interface Scenario {
  name: string;
  /** Raise this with any change to what the vendor is sent, so that older recordings are skipped, not failed. */
  revision: number;
  /** The upper limits on the adapter's capabilities if the scenario fails. A scenario without downgrades is core. */
  downgrades?: Partial<AdapterCapabilities>;
  /** Whether the scenario can run on a real model, because its prompts ask for what the script does. */
  suitsRealModel?: boolean;
  /** Whether the scenario stops or kills its daemon. If so, no other scenario runs at the same time. */
  endsDaemon?: boolean;
  /** Whether the vendor starts without the repository marked as trusted. */
  isUntrusted?: boolean;
  /** The name of the adapter's set-up to run in. Such a scenario runs live only, and lowers no capability. */
  setup?: string;
  /** Resolves with the detail text for the report, or rejects with the reason for the failure. */
  run(context: ScenarioContext): Promise<string>;
}
