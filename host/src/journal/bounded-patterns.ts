import { setFlagsFromString } from 'node:v8';
import { createContext, Script } from 'node:vm';

/** What all the patterns together may spend on one text: the least, the more for each character, and the most. */
const BASE_MS = 500;
const MS_A_CHAR = 0.001;
const MAX_MS = 3_000;
/** The least, once a text has been given up on: more like it will follow, and the daemon waits for each. */
const WARY_BASE_MS = 100;
/** A watchdog costs a thread, so work that cannot take more steps than this goes without. */
const UNWATCHED_STEPS = 1e8;
/** How often work is started again when its time went to other processes. */
const ATTEMPTS = 4;
/** Exponential backtracking never gets through this many repeats, and any other kind does at once. */
const PROBE_REPEATS = 40;
const MAX_PROBE_UNITS = 64;

const REPEATED_GROUP = /\)[*+?{]/;

let watchdog: { script: Script; context: { work?: () => void } } | undefined;

/** Whether `work` ended in time. A `vm` timeout is the only thing that interrupts a regular expression. */
function finishes(work: () => void, timeout: number): boolean {
  const { script, context } = (watchdog ??= { script: new Script('work()'), context: createContext() });
  context.work = work;
  try {
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const before = process.cpuUsage();
      try {
        script.runInContext(context, { timeout });
        return true;
      } catch (error) {
        // The engine also gives up by itself, when its stack is full.
        if ((error as { code?: string }).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') return false;
        if (process.cpuUsage(before).user / 1000 > timeout / ATTEMPTS) return false;
      }
    }
    return false;
  } finally {
    context.work = undefined;
  }
}

/** Runs of what a pattern names, alone and after each of its words, with an end that makes a match fail. */
function probesFor(source: string): string[] {
  const words = source.replace(/\\[A-Za-z]/g, '|').match(/(?:[^\\^$.*+?()[\]{}|]|\\[^])+/g) ?? [];
  const literals = words.map((word) => word.replace(/\\([^])/g, '$1'));
  const units = new Set(['a', 'A', '0', ' ', '語', ...literals, ...literals.join('').split('')]);
  const runs = [...units].slice(0, MAX_PROBE_UNITS).map((unit) => `${unit.repeat(PROBE_REPEATS)}\0\n\0`);
  return ['', ...literals.slice(0, 3)].flatMap((prefix) => runs.map((run) => prefix + run));
}

const probed = new Set<string>();

/** The index of a pattern that runs out of time on short texts, if any. Passing proves nothing about other texts. */
export function findRunaway(sources: readonly string[]): number | undefined {
  if (sources.every((source) => probed.has(source))) return undefined;
  let index = 0;
  const probe = (): void => {
    for (; index < sources.length; index++) {
      const source = sources[index]!;
      if (probed.has(source)) continue;
      const pattern = new RegExp(source);
      for (const text of probesFor(source)) pattern.test(text);
      probed.add(source);
    }
  };
  return finishes(probe, BASE_MS) ? undefined : Math.min(index, sources.length - 1);
}

/** V8's linear-time engine: slower on ordinary text, and without back-references, look-arounds or long counts. */
function inLinearTime(source: string): RegExp | undefined {
  // It ends a repeated group too early if that group would rather match nothing.
  if (REPEATED_GROUP.test(source) && /[*+?}]\?|\|/.test(source)) return undefined;
  setFlagsFromString('--enable-experimental-regexp-engine');
  try {
    // oxlint-disable-next-line no-invalid-regexp -- the flag above adds `l`
    return new RegExp(source, 'gl');
  } catch {
    return undefined;
  }
}

interface Entry {
  source: string;
  pattern: RegExp;
  /** Its place in `security.patterns`, all layers together. A message names that, since a pattern may spell a secret. */
  index: number;
  /** A text of n characters takes at most `factor * (n + 2) ** degree` steps. */
  factor: number;
  degree: number;
}

/** Each sign that may be a repeat or a back-reference is counted as one, so the bound errs only upward. */
function entryOf(source: string, index: number): Entry {
  const count = (sign: RegExp): number => source.match(sign)?.length ?? 0;
  const degree = REPEATED_GROUP.test(source) ? Infinity : 1 + count(/[*+?{]|\\[1-9k]/g);
  return { source, pattern: new RegExp(source, 'g'), index, factor: source.length * 2 ** count(/\|/g), degree };
}

export type Match = [start: number, end: number];

/** Patterns that somebody else wrote, matched in bounded time. */
export class BoundedPatterns {
  private readonly entries = new Map<string, Entry>();
  private readonly warn: (message: string) => void;
  private baseMs: number = BASE_MS;

  constructor(warn: (message: string) => void) {
    this.warn = warn;
  }

  add(sources: readonly string[]): void {
    for (const [index, source] of sources.entries()) {
      this.entries.set(source, { ...(this.entries.get(source) ?? entryOf(source, index)), index });
    }
  }

  /** Undefined if they could not all be run to the end of the text. */
  find(text: string): Match[] | undefined {
    let outcome = this.attempt(text);
    if (Array.isArray(outcome)) return outcome;
    const slow = outcome;
    const linear = slow.pattern.flags.includes('l') ? undefined : inLinearTime(slow.source);
    if (linear) {
      slow.pattern = linear;
      outcome = this.attempt(text);
    }
    if (Array.isArray(outcome)) {
      this.tell(slow, 'it now runs on a slower engine that does not backtrack, and nothing was lost');
      return outcome;
    }
    this.baseMs = WARY_BASE_MS;
    this.tell(outcome, "each text that it cannot finish is replaced whole, and stays in the vendor's own transcript");
    return undefined;
  }

  private tell({ index }: Entry, consequence: string): void {
    const remedy = 'Rewrite it so that it can match a text in only one way, then run `crewd stop`.';
    this.warn(`$.security.patterns[${index}] ran out of time: ${consequence}. ${remedy}`);
  }

  /** The matches, or the entry that was running when the time was up. */
  private attempt(text: string): Match[] | Entry {
    let matches: Match[] = [];
    let running: Entry | undefined;
    const work = (): void => {
      matches = [];
      for (running of this.entries.values()) {
        for (const { 0: match, index } of text.matchAll(running.pattern)) {
          if (match !== '') matches.push([index, index + match.length]);
        }
      }
    };
    let steps = 0;
    for (const { factor, degree } of this.entries.values()) steps += factor * (text.length + 2) ** degree;
    if (steps <= UNWATCHED_STEPS) work();
    else if (!finishes(work, Math.min(Math.ceil(this.baseMs + text.length * MS_A_CHAR), MAX_MS))) {
      return running ?? [...this.entries.values()][0]!;
    }
    return matches;
  }
}
