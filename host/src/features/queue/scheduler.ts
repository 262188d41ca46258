import type { Config, EventType, Timer } from '@crewd/protocol';
import { SettingsSource } from '../../core/config/settings-source.js';
import type { Service } from '../../core/feature.js';
import { Jobs } from '../../core/jobs.js';
import { Journal } from '../../core/journal/journal.js';
import { Log } from '../../core/journal/log.js';
import { isRemote } from '../../core/runs/run-terms.js';
import { WorkerStarter } from '../../core/runs/worker-starter.js';
import { Launches } from '../../core/sessions/launches.js';
import { Clock } from '../../system/clock.js';
import { SerialTask } from '../../system/concurrency.js';
import { service } from '../../system/injection.js';
import { withRemedy } from '../../system/remedies.js';
import { Links, MachineCapacity } from '../machines/index.js';
import { Quotas } from './quotas.js';
import { isReady, schedule } from './schedule.js';
import type { Outages, Waiting } from './schedule.js';

/** How soon a pass is repeated after an error, or while the config cannot be read. */
export const RETRY_MS = 1_000;
/** The longest wait for a quota's reset. The time is then read again, since the machine may have slept. */
const QUOTA_POLL_MS = 30_000;

/** The events that can free a place, make work ready, or change what it costs. */
const WAKING: EventType[] = [
  'runEvent',
  'runAttentionEvent',
  'adapterTurnEvent',
  'adapterUsageEvent',
  'adapterProcessEvent',
  'workspaceEvent',
  'landingEvent',
  'queueEvent',
  'planEvent',
  'planTaskEvent',
];

/** What holds for all work during one pass. */
export interface Conditions {
  outages: Outages;
  /** Undefined while the config cannot be read. `problem` then says why. */
  limits: Config['limits'] | undefined;
  machines: Config['machines'];
  problem: string | undefined;
  /** Whether workers that wait for a person take up every live session. */
  isFull: boolean;
}

export interface Startable extends Waiting {
  /** The same in every pass. */
  key: string;
  /** Gives the id that its run will have, and the start. That rejects only if it is to be tried again. */
  start(adapter: string, machine?: string): { runId: string; started: Promise<void> };
}

/** Something that has work for the scheduler. */
export interface WorkSource {
  hasWork(): boolean;
  /** Brings its own records up to date. */
  update(conditions: Conditions): Promise<void>;
  waiting(conditions: Conditions): Startable[];
  /** Stops a worker that is only idle, if it has one. */
  freeSession?(): Promise<void>;
}

/** Hands the free places to waiting work, in a pass after each change. */
@service()
export class Scheduler implements Service {
  private readonly passes = new SerialTask(
    () => this.pass(),
    (error) => this.retryAfter(error),
  );
  private readonly sources: WorkSource[] = [];
  /** The starts in progress, by key. One holds its place before its launch is stored. */
  private readonly starting = new Map<string, { runId: string; machine?: string; ended: Promise<unknown> }>();
  private timer: Pick<Timer, 'cancel'> | undefined;
  private hasStarted: boolean = false;

  constructor(
    private readonly journal: Journal,
    private readonly settings: SettingsSource,
    private readonly starter: WorkerStarter,
    private readonly launches: Launches,
    private readonly quotas: Quotas,
    private readonly links: Links,
    private readonly capacity: MachineCapacity,
    private readonly jobs: Jobs,
    private readonly clock: Clock,
    private readonly log: Log,
  ) {}

  /** False while the daemon recovers, and once it stops. */
  get isRunning(): boolean {
    return this.hasStarted && !this.jobs.isStopping;
  }

  add(source: WorkSource): void {
    this.sources.push(source);
  }

  register(): void {
    this.links.on('change', () => this.passes.request());
    this.journal.onCommit((envelopes) => {
      if (envelopes.some(({ event }) => WAKING.includes(event.type))) this.passes.request();
    });
  }

  start(): void {
    this.hasStarted = true;
  }

  /** Resolves after a pass that has seen every change so far. Once the daemon stops, no pass follows that. */
  async refresh(): Promise<void> {
    await this.passes.run();
    if (this.jobs.isStopping) await Promise.all([...this.starting.values()].map(({ ended }) => ended));
  }

  close(): void {
    this.timer?.cancel();
  }

  private async pass(): Promise<void> {
    const sources = this.isRunning ? this.sources.filter((source) => source.hasWork()) : [];
    if (sources.length === 0) return;
    const config = this.readConfig();
    for (const source of sources) await source.update({ ...config, outages: this.quotas.outages() });
    if (!this.isRunning) return;
    // Nothing is awaited from here to the starts, so they are chosen on what holds now.
    const conditions = { ...config, outages: this.quotas.outages() };
    this.wakeFor(conditions);
    const { limits, outages } = conditions;
    if (!limits) return;
    const { open, busy } = this.starter.countWorkers(true);
    const unstored = (machine?: string): number =>
      [...this.starting.values()].filter((each) => each.machine === machine && !this.isCounted(each.runId)).length;
    const places = limits.maxConcurrentWorkers - busy - unstored();
    const sessions = Math.max(limits.maxLiveSessions - open - unstored(), 0);
    if (places <= 0 && Object.keys(conditions.machines).length === 0) return;
    const waiting = sources
      .flatMap((source) => source.waiting(conditions))
      .filter(({ key }) => !this.starting.has(key));
    const wanted = new Set(waiting.flatMap((item) => (isReady(item) && item.machines) || []).filter(isRemote));
    const elsewhere = this.capacity.reach(wanted);
    for (const [machine, found] of elsewhere) found.free -= unstored(machine);
    const chosen = schedule(waiting, Math.min(places, sessions), outages, elsewhere);
    const left = waiting.filter((item) => !chosen.some((each) => each.item === item));
    for (const { item, adapter, machine } of chosen) this.begin(item, adapter, machine);
    if (places > sessions && schedule(left, 1, outages).length > 0)
      for (const source of this.sources) await source.freeSession?.();
  }

  /** Whether a start has come far enough to be among the workers that take a place. */
  private isCounted(runId: string): boolean {
    return this.launches.isLive(runId) || this.launches.remote(runId) !== undefined;
  }

  private readConfig(): Omit<Conditions, 'outages'> {
    try {
      const { limits, machines } = this.settings.read().config;
      const isFull = this.starter.countWorkers(true).asking >= limits.maxLiveSessions;
      return { limits, machines, problem: undefined, isFull };
    } catch (error) {
      return { limits: undefined, machines: {}, problem: withRemedy(error), isFull: false };
    }
  }

  private begin(item: Startable, adapter: string, machine: string | undefined): void {
    const { runId, started } = item.start(adapter, machine);
    const ended = started
      .finally(() => this.starting.delete(item.key))
      .then(
        () => this.passes.request(),
        () => this.wakeIn(RETRY_MS),
      );
    this.starting.set(item.key, { runId, machine, ended });
  }

  private wakeFor({ outages, problem }: Conditions): void {
    const ends = [...outages.values()].flatMap(({ until }) => (until ? Date.parse(until) - this.clock.date() : []));
    if (problem !== undefined) this.wakeIn(RETRY_MS);
    else if (ends.length > 0) this.wakeIn(Math.max(Math.min(...ends, QUOTA_POLL_MS), 1));
  }

  private retryAfter(error: unknown): void {
    this.log.failure('schedule_failed', error);
    this.wakeIn(RETRY_MS);
  }

  private wakeIn(ms: number): void {
    this.timer?.cancel();
    if (this.isRunning) this.timer = this.clock.poll(ms, () => this.passes.request());
  }
}
