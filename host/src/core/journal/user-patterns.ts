// Runs the regular expressions of `security.patterns` under a timeout. A linear-time engine would need none, but has no
// look-behind and no back-references, which people use.
import { createContext, Script } from 'node:vm';

/** The time for all patterns on one text: a base, more for each character, and a cap. */
const BASE_MS = 500;
const MS_A_CHAR = 0.001;
const MAX_MS = 3_000;
/** The base time after a text has timed out. Similar texts will follow, and each one blocks the daemon. */
const REDUCED_BASE_MS = 100;
/** How many times matching is tried, if it timed out only because other processes had the CPU. */
const ATTEMPTS = 4;
/**
 * Repeats in a probe text. Exponential backtracking never gets through this many, and any other matching does at once.
 */
const PROBE_REPEATS = 40;
const MAX_PROBE_UNITS = 64;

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

/**
 * Builds texts that provoke backtracking: long runs of the pattern's literals, alone and after its first words, with an
 * ending that fails to match.
 */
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

export type Match = [start: number, end: number];

export interface Matching {
  /** Ends each match at the first word at which it could have ended. */
  isShortest?: boolean;
  /** Leaves out the patterns of a project's config that is not trusted. */
  onlyTrusted?: boolean;
}

/** How many of a match's words are tried as its end. */
const MAX_TRIED_WORDS = 16;

/** Gives the first end of a word at which a match could have ended, so that a greedy pattern takes no more than it must. */
function shortestEnd({ source }: RegExp, text: string, [start, end]: Match): number {
  const sticky = new RegExp(source, 'y');
  const gaps = text.slice(start, end).matchAll(/(?<=\S)\s/g);
  for (let tried = 0, gap; tried < MAX_TRIED_WORDS && (gap = gaps.next().value); tried++) {
    sticky.lastIndex = start;
    if (sticky.test(text.slice(0, start + gap.index)) && sticky.lastIndex > start) return sticky.lastIndex;
  }
  return end;
}

/** The configured patterns. */
export class UserPatterns {
  /**
   * The patterns by source. A warning names only the `index` in `security.patterns`, since a pattern may spell a
   * secret.
   */
  private readonly patterns = new Map<string, { pattern: RegExp; index: number; isTrusted: boolean }>();
  private baseMs: number = BASE_MS;

  constructor(private readonly warn: (message: string) => void) {}

  add(sources: readonly string[], untrusted: readonly string[]): void {
    for (const [index, source] of sources.entries())
      this.patterns.set(source, { pattern: new RegExp(source, 'g'), index, isTrusted: !untrusted.includes(source) });
  }

  keepOnly(sources: readonly string[]): void {
    for (const source of this.patterns.keys()) if (!sources.includes(source)) this.patterns.delete(source);
  }

  /** Gives every match, or undefined if the patterns ran out of time on this text. */
  find(text: string, { isShortest, onlyTrusted }: Matching): Match[] | undefined {
    if (this.patterns.size === 0) return [];
    let matches: Match[] = [];
    let running = 0;
    const findAll = (): void => {
      matches = [];
      for (const { pattern, index, isTrusted } of this.patterns.values()) {
        if (onlyTrusted && !isTrusted) continue;
        running = index;
        pattern.lastIndex = 0;
        for (let found; (found = pattern.exec(text));) {
          const [start, end] = [found.index, pattern.lastIndex];
          const kept = isShortest && end > start ? shortestEnd(pattern, text, [start, end]) : end;
          if (kept > start) matches.push([start, kept]);
          pattern.lastIndex = Math.max(kept, start + 1);
        }
      }
    };
    if (finishes(findAll, Math.min(Math.ceil(this.baseMs + text.length * MS_A_CHAR), MAX_MS))) return matches;
    this.baseMs = REDUCED_BASE_MS;
    this.warn(
      `$.security.patterns[${running}] ran out of time: each text that it cannot finish is replaced whole, and stays in the ` +
        "vendor's own transcript. Rewrite it so that it can match a text in only one way, then run `crewd restart`.",
    );
    return undefined;
  }
}
