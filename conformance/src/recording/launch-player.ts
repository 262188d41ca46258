import { appendFileSync, mkdirSync, renameSync, rmSync, watch, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { isDeepStrictEqual } from 'node:util';
import type { RuntimePaths } from '@crewd/protocol';
import type { Action, Screen } from '@crewd/protocol/plugin';
import type { FakeKeeper } from './fake-keeper.js';
import { createScreenDecoder } from './format.js';
import type { RecordedLaunch, Step } from './format.js';
import { comparable, mapStrings, ReplayClock } from './placeholders.js';
import type { IdPlaceholders, Paths } from './placeholders.js';
import { pathsOf } from './recorder.js';
import type { LaunchLine, TraceFile, TraceLine } from './trace-file.js';

/** How often the trace file is polled. The file watcher is only a hint to read it sooner. */
const POLL_MS = 100;
const SHOWN_CHARS = 160;
const WORKER_CALL: string = fileURLToPath(new URL('worker-call.js', import.meta.url));

export interface ReplayEnvironment {
  /** Nothing is written outside this directory, whatever a recording says. */
  root: string;
  paths: Paths;
  runtime: RuntimePaths;
  ids: IdPlaceholders;
  syncPoint(name: string): Promise<void>;
  fail(cause: string): void;
}

/** Shows both values as JSON, starting shortly before their first difference. */
function describeDifference(actual: unknown, recorded: unknown): string {
  const [got, wanted] = [JSON.stringify(actual), JSON.stringify(recorded ?? 'nothing more')];
  const from = Math.max(Array.from(got).findIndex((_character, index) => got[index] !== wanted[index]) - 40, 0);
  const cut = (text: string): string => `${from > 0 ? '…' : ''}${text.slice(from, from + SHOWN_CHARS)}`;
  return `${cut(got)}, where the recording has ${cut(wanted)}`;
}

/**
 * Replays one recorded launch. Each step waits until the daemon has processed the previous one, so the order is the
 * same on any machine. The replay fails if the adapter's actions differ from the recorded ones.
 */
export class LaunchPlayer {
  /** What the player is waiting for, to explain a timeout. */
  waitingFor: string | undefined;
  private readonly environment: ReplayEnvironment;
  private readonly recorded: RecordedLaunch;
  private readonly trace: TraceFile;
  private readonly keeper: FakeKeeper;
  private readonly decodeScreen = createScreenDecoder();
  private readonly expected: unknown[];
  private readonly seen = { evidence: 0, actions: 0, calls: 0, screen: undefined as Screen | undefined };
  private readonly played = { evidence: 0, actions: 0, calls: 0 };
  /** How many of the screens that were shown were recorded because the adapter read them in a new way. */
  private newReadings: number = 0;
  private paths!: Paths;
  private lastAction: unknown;
  private wake: () => void = () => undefined;

  constructor(environment: ReplayEnvironment, recorded: RecordedLaunch, trace: TraceFile, keeper: FakeKeeper) {
    this.environment = environment;
    this.recorded = recorded;
    this.trace = trace;
    this.keeper = keeper;
    this.expected = recorded.steps.flatMap((step) => ('expect' in step ? [step.expect] : []));
  }

  async play(): Promise<void> {
    const [first, ...rest] = this.trace.read();
    const launched = first as LaunchLine;
    const { launch, freshId, steps } = this.recorded;
    this.paths = pathsOf(launched, this.environment.paths);
    this.environment.ids.bind(freshId, launched.request.freshId);
    const asked = comparable(launched.standard, this.paths);
    if (!this.environment.ids.matches(launch, asked))
      throw new Error(`it launches its vendor with ${describeDifference(asked, launch)}`);
    for (const line of rest) this.count(line);
    this.keeper.on('action', (action) => this.checkAction(action));
    this.watch();
    for (const file of new Set(steps.flatMap((step) => this.fileOf(step) ?? []))) {
      // Remove the old file, because the recording of a resumed session repeats its history.
      rmSync(file, { force: true });
      mkdirSync(dirname(file), { recursive: true });
    }
    const clock = new ReplayClock(steps, launched.request.at);
    for (const [index, step] of steps.entries()) {
      if ('at' in step) await clock.reach(step.at);
      await this.playStep(step, clock);
      const next = steps[index + 1];
      const isForKeys = next && 'expect' in next && Reflect.get(next.expect as object, 'type') === 'keys';
      this.newReadings += Number('draw' in step && !isForKeys);
      const isRunOfLines = 'append' in step && Reflect.get(steps[index + 1] ?? {}, 'append') === step.append;
      if (!isRunOfLines)
        await this.until('the daemon to read its evidence', () => this.seen.evidence >= this.played.evidence);
    }
  }

  /** Takes in what the daemon has traced since the last call, and gives the whole trace. */
  readTrace(): TraceLine[] {
    for (const line of this.trace.read()) this.count(line);
    this.wake();
    return this.trace.history;
  }

  checkReadings(): void {
    const readings = new Set(
      this.readTrace().flatMap((line) => (line.kind === 'screen' ? JSON.stringify(line.reading) : [])),
    );
    if (this.newReadings > 1 && readings.size === 1)
      throw new Error(
        `readScreen gave ${[...readings][0]} for every screen, and told them apart when they were recorded`,
      );
  }

  private async playStep(step: Step, clock: ReplayClock): Promise<void> {
    const { seen, played, keeper } = this;
    if ('meet' in step) return this.environment.syncPoint(step.meet);
    if ('expect' in step) {
      const count = ++played.actions;
      return this.until(
        `the adapter to do ${JSON.stringify(step.expect).slice(0, SHOWN_CHARS)}`,
        () => seen.actions >= count,
      );
    }
    if ('draw' in step) {
      const screen = this.decodeScreen(step.draw);
      keeper.show(screen);
      return this.until('the adapter to read its screen', () => isDeepStrictEqual(seen.screen, screen));
    }
    const filled = mapStrings(clock.fill(step), (text) => this.fill(text)) as typeof step;
    if ('call' in filled) {
      const count = ++played.calls;
      keeper.run([
        process.execPath,
        WORKER_CALL,
        JSON.stringify([filled.call, filled.params, this.environment.runtime]),
      ]);
      return this.until("the daemon to take a worker tool's call", () => seen.calls >= count);
    }
    played.evidence++;
    const file = this.fileOf(step)!;
    if ('append' in filled) return appendFileSync(file, `${JSON.stringify(filled.entry)}\n`);
    if ('hook' in filled)
      return keeper.add({ kind: 'hook', name: filled.hook, payload: filled.payload, callId: filled.callId });
    if ('hangUp' in filled) return keeper.add({ kind: 'hookHangUp', callId: filled.hangUp });
    if ('bridge' in filled) return keeper.add({ kind: 'bridge', message: filled.bridge });
    writeFileSync(`${file}.new`, JSON.stringify(filled.entry));
    return renameSync(`${file}.new`, file);
  }

  private fileOf(step: Step): string | undefined {
    if (!('append' in step) && !('replace' in step)) return undefined;
    const file = resolve(this.fill('append' in step ? step.append : step.replace));
    if (file.startsWith(`${this.environment.root}/`)) return file;
    throw new Error(`the recording writes ${file}, which lies outside the sandbox`);
  }

  private fill(text: string): string {
    return this.environment.ids
      .fill(text)
      .replace(/\{\{([a-z]+)\}\}/gi, (whole, name: string) => this.paths[name] ?? whole);
  }

  private watch(): void {
    const readTrace = (): void => void this.readTrace();
    const [watcher, timer] = [watch(this.trace.path, readTrace), setInterval(readTrace, POLL_MS)];
    this.keeper.once('end', () => {
      watcher.close();
      clearInterval(timer);
    });
    readTrace();
  }

  private count(line: TraceLine): void {
    if (line.kind === 'screen') this.seen.screen = line.screen;
    if (line.kind === 'evidence') this.seen.evidence++;
    if (line.kind === 'call') this.seen.calls++;
  }

  private checkAction(action: Action): void {
    // Ignore a repeated action, which is a retry by the host.
    if (isDeepStrictEqual(action, this.lastAction)) return;
    this.lastAction = action;
    const [done, wanted] = [comparable(action, this.paths), this.expected[this.seen.actions]];
    if (wanted !== undefined && this.environment.ids.matches(wanted, done)) this.seen.actions++;
    else this.environment.fail(`it sent its vendor ${describeDifference(done, wanted)}`);
    this.wake();
  }

  private async until(what: string, condition: () => boolean): Promise<void> {
    this.waitingFor = what;
    while (!condition()) await new Promise<void>((wake) => (this.wake = wake));
    this.waitingFor = undefined;
  }
}
