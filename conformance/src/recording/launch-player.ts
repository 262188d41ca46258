import { appendFileSync, mkdirSync, renameSync, rmSync, watch, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { isDeepStrictEqual } from 'node:util';
import type { RuntimePaths } from '@crewd/protocol';
import type { Action, Screen } from '@crewd/protocol/plugin';
import type { RecordedLaunch, Step } from './format.js';
import { comparable, mapStrings } from './placeholders.js';
import type { Ids, Paths } from './placeholders.js';
import { pathsOf } from './recorder.js';
import { viewer } from './screens.js';
import type { StandInKeeper } from './stand-in-keeper.js';
import { ReplayClock } from './times.js';
import type { Launched, TraceFile, TraceLine } from './trace-file.js';

/** A file watch is only a hint to look sooner. */
const LOOK_EVERY_MS = 100;
const SHOWN_CHARS = 160;
const WORKER_CALL: string = fileURLToPath(new URL('worker-call.js', import.meta.url));

export interface Playhouse {
  /** Nothing is written outside this directory, whatever a recording says. */
  root: string;
  paths: Paths;
  runtime: RuntimePaths;
  ids: Ids;
  meet(name: string): Promise<void>;
  fail(cause: string): void;
}

/** Both values, from a little before the place where they part. */
function contrast(actual: unknown, recorded: unknown): string {
  const [got, wanted] = [JSON.stringify(actual), JSON.stringify(recorded ?? 'nothing more')];
  const from = Math.max(Array.from(got).findIndex((_character, index) => got[index] !== wanted[index]) - 40, 0);
  const cut = (text: string): string => `${from > 0 ? '…' : ''}${text.slice(from, from + SHOWN_CHARS)}`;
  return `${cut(got)}, where the recording has ${cut(wanted)}`;
}

/**
 * Plays one launch. It takes each step only once the daemon has met the one before, so a replay has
 * one order on any machine, and it goes on only if the adapter does what the real vendor was seen to answer.
 */
export class LaunchPlayer {
  /** What it waits for, to explain a timeout. */
  waitingFor: string | undefined;
  private readonly house: Playhouse;
  private readonly recorded: RecordedLaunch;
  private readonly trace: TraceFile;
  private readonly keeper: StandInKeeper;
  private readonly screenOf = viewer();
  private readonly expected: unknown[];
  private readonly met = { evidence: 0, actions: 0, calls: 0, screen: undefined as Screen | undefined };
  private readonly played = { evidence: 0, actions: 0, calls: 0 };
  private paths!: Paths;
  private lastAction: unknown;
  private onNews: () => void = () => undefined;

  constructor(house: Playhouse, recorded: RecordedLaunch, trace: TraceFile, keeper: StandInKeeper) {
    this.house = house;
    this.recorded = recorded;
    this.trace = trace;
    this.keeper = keeper;
    this.expected = recorded.steps.flatMap((step) => ('expect' in step ? [step.expect] : []));
  }

  async play(): Promise<void> {
    const [first, ...rest] = this.trace.read();
    const launched = first as Launched;
    const { launch, freshId, steps } = this.recorded;
    this.paths = pathsOf(launched, this.house.paths);
    this.house.ids.bind(freshId, launched.request.freshId);
    const asked = comparable(launched.standard, this.paths);
    if (!this.house.ids.matches(launch, asked))
      throw new Error(`it launches its vendor with ${contrast(asked, launch)}`);
    for (const line of rest) this.note(line);
    this.keeper.on('action', (action) => this.compare(action));
    this.watch();
    for (const file of new Set(steps.flatMap((step) => this.fileOf(step) ?? []))) {
      // A resumed session's history is in the recording again.
      rmSync(file, { force: true });
      mkdirSync(dirname(file), { recursive: true });
    }
    const clock = new ReplayClock(steps, launched.request.at);
    for (const [index, step] of steps.entries()) {
      if ('at' in step) await clock.reach(step.at);
      await this.take(step, clock);
      const isRunOfLines = 'append' in step && Reflect.get(steps[index + 1] ?? {}, 'append') === step.append;
      if (!isRunOfLines)
        await this.until('the daemon to read its evidence', () => this.met.evidence >= this.played.evidence);
    }
  }

  private async take(step: Step, clock: ReplayClock): Promise<void> {
    const { met, played, keeper } = this;
    if ('meet' in step) return this.house.meet(step.meet);
    if ('expect' in step) {
      const count = ++played.actions;
      return this.until(
        `the adapter to do ${JSON.stringify(step.expect).slice(0, SHOWN_CHARS)}`,
        () => met.actions >= count,
      );
    }
    if ('draw' in step) {
      const screen = this.screenOf(step.draw);
      keeper.show(screen);
      return this.until('the adapter to read its screen', () => isDeepStrictEqual(met.screen, screen));
    }
    const filled = mapStrings(clock.fill(step), (text) => this.fill(text)) as typeof step;
    if ('call' in filled) {
      const count = ++played.calls;
      keeper.run([process.execPath, WORKER_CALL, JSON.stringify([filled.call, filled.params, this.house.runtime])]);
      return this.until("the daemon to take a worker tool's call", () => met.calls >= count);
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
    if (file.startsWith(`${this.house.root}/`)) return file;
    throw new Error(`the recording writes ${file}, which lies outside the sandbox`);
  }

  private fill(text: string): string {
    return this.house.ids.fill(text).replace(/\{\{([a-z]+)\}\}/gi, (whole, name: string) => this.paths[name] ?? whole);
  }

  private watch(): void {
    const look = (): void => {
      for (const line of this.trace.read()) this.note(line);
      this.onNews();
    };
    const [watcher, timer] = [watch(this.trace.path, look), setInterval(look, LOOK_EVERY_MS)];
    this.keeper.once('end', () => {
      watcher.close();
      clearInterval(timer);
    });
    look();
  }

  private note(line: TraceLine): void {
    if (line.kind === 'screen') this.met.screen = line.screen;
    if (line.kind === 'evidence') this.met.evidence++;
    if (line.kind === 'call') this.met.calls++;
  }

  private compare(action: Action): void {
    // The host is trying again.
    if (isDeepStrictEqual(action, this.lastAction)) return;
    this.lastAction = action;
    const [done, wanted] = [comparable(action, this.paths), this.expected[this.met.actions]];
    if (wanted !== undefined && this.house.ids.matches(wanted, done)) this.met.actions++;
    else this.house.fail(`it sent its vendor ${contrast(done, wanted)}`);
    this.onNews();
  }

  private async until(what: string, holds: () => boolean): Promise<void> {
    this.waitingFor = what;
    while (!holds()) await new Promise<void>((wake) => (this.onNews = wake));
    this.waitingFor = undefined;
  }
}
