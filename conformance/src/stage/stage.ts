import { clock } from '@crewd/protocol';
import type { MethodName, Params, Result } from '@crewd/protocol';
import type { Adapter, AdapterCapabilities, ScriptedVendor } from '@crewd/protocol/plugin';
import { scriptOf } from '../model/script.js';
import type { Reply, Script } from '../model/script.js';
import type { Candidate } from './candidate.js';
import { TrialRun } from './trial-run.js';
import type { Answer } from './trial-run.js';
import { CANDIDATE } from './venue.js';
import type { Venue } from './venue.js';
import { check } from './verdicts.js';
import type { World } from './world.js';

type StartOptions = Partial<Pick<Params<'run/start'>, 'adapter' | 'permissionMode' | 'workspaceMode'>>;

export interface StageOptions {
  candidate: Candidate;
  venue: Venue;
  world: World;
  hasRealModel: boolean;
  /** Aborts when the scenario is over. */
  signal: AbortSignal;
}

/** All that a scenario can touch. It is the same whether the vendor is live or recorded. */
export class Stage {
  readonly adapter: Adapter;
  readonly capabilities: AdapterCapabilities;
  readonly venue: Venue;
  readonly world: World;
  readonly hasRealModel: boolean;
  readonly runIds: string[] = [];
  /** What the scenario waits for, to explain a timeout. */
  waitingFor: string = 'a run to start';
  private readonly signal: AbortSignal;

  constructor({ candidate, venue, world, hasRealModel, signal }: StageOptions) {
    this.adapter = candidate.adapter;
    this.capabilities = candidate.manifest.capabilities;
    this.venue = venue;
    this.world = world;
    this.hasRealModel = hasRealModel;
    this.signal = signal;
  }

  /** One of the adapter's helpers for scripts, which this scenario cannot do without. */
  scripted<Name extends keyof ScriptedVendor>(name: Name): NonNullable<ScriptedVendor[Name]> {
    const helper = this.adapter.scripted?.[name];
    check(helper !== undefined, `the adapter has no scripted.${name}, which this scenario needs`);
    return helper;
  }

  play(script: Script | Record<string, Reply | Reply[]>): void {
    this.world.play(typeof script === 'function' ? script : scriptOf(script));
  }

  async call<Method extends MethodName>(method: Method, params: Params<Method>): Promise<Result<Method>> {
    this.signal.throwIfAborted();
    return this.venue.client.call(method, params);
  }

  doing<Value>(what: string, work: Promise<Value>): Promise<Value> {
    this.waitingFor = what;
    return work;
  }

  async start(prompt: string, options: StartOptions = {}): Promise<TrialRun> {
    this.world.note(prompt);
    const permissionMode = this.usualMode();
    return this.adopt(
      await this.call('run/start', {
        adapter: CANDIDATE,
        prompt,
        permissionMode,
        ...options,
        callerEnv: this.world.env,
      }),
    );
  }

  /** Carries on an ended run's conversation in a new run. */
  async resume({ runId: priorRunId }: TrialRun, prompt: string): Promise<TrialRun> {
    this.world.note(prompt);
    return this.adopt(await this.call('run/retry', { priorRunId, prompt, resume: true, callerEnv: this.world.env }));
  }

  /** Gives each prompt in turn and waits for its end: to one run or, if the adapter takes no follow-up, to one each. */
  async converse(prompts: string[], each: (answer: Answer, index: number) => Promise<void> | void): Promise<void> {
    let run: TrialRun | undefined;
    for (const [index, prompt] of prompts.entries()) {
      if (run && this.capabilities.steering !== 'none') await run.send(prompt);
      else run = await this.start(prompt);
      await each(await run.settle(), index);
    }
  }

  /** Waits until the model has been sent a prompt with these words. */
  asked(words: string): Promise<void> {
    const hasArrived = (): boolean => this.world.requests.some(({ prompt }) => prompt.includes(words));
    return this.doing(`the model to be asked "${words}"`, this.world.meet(`asked: ${words}`, hasArrived));
  }

  /** Gives a live vendor this long to do what it must not. A recording holds what it did in that time. */
  linger(name: string, ms: number): Promise<void> {
    const until = clock.now() + ms;
    return this.doing(
      name,
      this.world.meet(name, () => clock.now() >= until),
    );
  }

  /** A hold on a reply of the model's. What the vendor does once it is let go is replayed only then. */
  gate(name: string): { shut: Promise<void>; open(): Promise<void> } {
    let release!: () => void;
    const shut = new Promise<void>((resolve) => (release = resolve));
    return {
      shut,
      open: () =>
        this.doing(
          name,
          this.world.meet(name, () => true),
        ).then(release),
    };
  }

  private usualMode(): StartOptions['permissionMode'] {
    const { permissionModes = ['default'] } = this.adapter.vendor;
    if (this.capabilities.workspaceControl === 'readOnly') return 'readonly';
    return permissionModes.includes('default') ? 'default' : permissionModes.at(-1);
  }

  private adopt({ runId }: { runId: string }): TrialRun {
    this.runIds.push(runId);
    return new TrialRun(this, runId);
  }
}
