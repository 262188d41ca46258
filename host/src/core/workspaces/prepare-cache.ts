import { randomUUID } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, posix } from 'node:path';
import { messageOf, runCommand } from '@crewd/protocol';
import type { CommandResult, Config, RuntimePaths } from '@crewd/protocol';
import { removeTree } from '../../system/commands.js';
import { unlessAborted } from '../../system/concurrency.js';
import { hashJson, sha256OfFile } from '../../system/hashes.js';
import { inject, PATHS, service } from '../../system/injection.js';
import { ensurePrivateDirectory, statsOf } from '../../system/private-files.js';
import { Diagnostics } from '../journal/diagnostics.js';
import { changedOutside, isSafeToCopyTo, keyFilesIn, requireNothingOutside, requireUnshared } from './cache-checks.js';
import { linesOf } from './git.js';

export type Step = Config['workspace']['prepare'][number];

/** Far more than copying a million files takes. */
const COPY_TIMEOUT_MS = 30 * 60_000;
/** Clones where the file system can, and copies otherwise. Hard links would let one workspace change another's files. */
const COPY = process.platform === 'darwin' ? 'cp -Rpc "$@" 2>/dev/null || cp -Rp "$@"' : 'cp -a --reflink=auto "$@"';
const [FILES, COUNT, SIZE] = ['files', 'count', 'bytes'];

export interface CacheUse {
  /** The top of the workspace. */
  cwd: string;
  maxBytes: number;
  /** Whether the workspace has no worker's changes. Those could otherwise reach other workspaces through the step. */
  mayFill: boolean;
  signal?: AbortSignal;
}

export type StepResult = CommandResult & { isCached?: true };

async function run(command: string[], cwd: string, signal: AbortSignal | undefined): Promise<string> {
  const { failure, output } = await runCommand(command, { cwd, signal, timeoutMs: COPY_TIMEOUT_MS });
  if (failure !== null) throw new Error(output.trim().split('\n').at(-1) || failure);
  return output;
}

/** Copies those of the paths that are there. */
async function copyPaths(from: string, to: string, paths: string[], signal: AbortSignal | undefined): Promise<void> {
  for (const path of paths.filter((each) => statsOf(join(from, each)))) {
    const parent = dirname(join(to, path));
    mkdirSync(parent, { recursive: true });
    await run(['/bin/sh', '-c', COPY, 'cp', join(from, path), parent], '/', signal);
  }
}

async function countFiles(entry: string, signal: AbortSignal | undefined): Promise<string> {
  return (await run(['/bin/sh', '-c', 'find . | wc -l'], join(entry, FILES), signal)).trim();
}

function normalized(path: string): string {
  return posix.normalize(path).replace(/\/$/, '');
}

/** Keeps what prepare steps have made, by the contents of the files that each names. */
@service()
export class PrepareCache {
  private readonly directory = join(this.paths.directory, 'prepare-cache');
  /** The entries that are being made or copied, with how many workspaces use each. Those are never removed. */
  private readonly users = new Map<string, number>();
  private readonly filling = new Map<string, Promise<unknown>>();

  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly diagnostics: Diagnostics,
  ) {}

  /** Copies a step's files from the cache, or else has `execute` run it. A fault of the cache only costs time. */
  async restoreOrRun(step: Step, use: CacheUse, execute: () => Promise<CommandResult>): Promise<StepResult> {
    const paths = (step.cache?.paths ?? []).map(normalized);
    const key = await this.keyOf(step, paths, use.cwd).catch((error: unknown) => this.warn(step, error));
    if (key === undefined) return execute();
    this.users.set(key, (this.users.get(key) ?? 0) + 1);
    try {
      // Workspaces that start together run the step once.
      while (this.filling.has(key) && !use.signal?.aborted)
        await (use.signal ? unlessAborted(use.signal, this.filling.get(key)!) : this.filling.get(key));
      if (use.signal?.aborted) return await execute();
      const isStored = existsSync(join(this.directory, key, SIZE));
      if (isStored && (await this.restore(step, key, paths, use)))
        return { failure: null, exitCode: 0, output: '', isCached: true };
      // A stored entry is never written to, since another workspace may be copying it.
      if (isStored || !use.mayFill) return await execute();
      const filled = this.runAndFill(step, key, paths, use, execute);
      this.filling.set(
        key,
        filled.catch(() => undefined).finally(() => this.filling.delete(key)),
      );
      return await filled;
    } finally {
      if (this.users.get(key) === 1) this.users.delete(key);
      else this.users.set(key, this.users.get(key)! - 1);
    }
  }

  /** Removes every entry that is not in use. Gives how many bytes that has freed. */
  clear(): Promise<number> {
    return this.shrinkTo(-1);
  }

  /** Removes the entries that were used longest ago, until the rest fit. */
  private async shrinkTo(maxBytes: number): Promise<number> {
    const entries = (existsSync(this.directory) ? readdirSync(this.directory) : []).map((key) => {
      const file = join(this.directory, key, SIZE);
      // An entry with no size was left half made or half removed.
      return existsSync(file)
        ? { key, bytes: Number(readFileSync(file, 'utf8')), usedAt: statSync(file).mtimeMs }
        : { key, bytes: NaN, usedAt: 0 };
    });
    let [kept, freed] = [0, 0];
    for (const { key, bytes } of entries.toSorted((a, b) => b.usedAt - a.usedAt)) {
      if (this.users.has(key) || kept + bytes <= maxBytes) {
        kept += bytes || 0;
        continue;
      }
      const removed = join(this.directory, randomUUID());
      if (!existsSync(join(this.directory, key))) continue;
      rmSync(join(this.directory, key, SIZE), { force: true });
      renameSync(join(this.directory, key), removed);
      await removeTree(removed);
      freed += bytes || 0;
    }
    return freed;
  }

  /** Undefined if the step has no cache, or cannot use it in this workspace. */
  private async keyOf({ command, cache }: Step, paths: string[], cwd: string): Promise<string | undefined> {
    if (!cache) return undefined;
    const taken = paths.find((path) => !isSafeToCopyTo(cwd, path));
    if (taken !== undefined) throw new Error(`${taken} is there before the step runs`);
    const hashes = [];
    for (const path of await keyFilesIn(cwd, cache.keys.map(normalized)))
      hashes.push([path, await sha256OfFile(join(cwd, path))]);
    return hashJson([command, paths, hashes]);
  }

  private async restore(step: Step, key: string, paths: string[], { cwd, signal }: CacheUse): Promise<boolean> {
    const entry = join(this.directory, key);
    try {
      utimesSync(join(entry, SIZE), new Date(), new Date());
      // Tools that free disk space delete every node_modules that they find, or every old file.
      if (readFileSync(join(entry, COUNT), 'utf8') !== (await countFiles(entry, signal)))
        throw new Error('files were deleted from its copy in the cache, or added to it');
      await copyPaths(join(entry, FILES), cwd, paths, signal);
      return true;
    } catch (error) {
      if (!signal?.aborted) this.warn(step, error);
      // Gives the entry up if nobody else is copying it, so that the next workspace makes it again.
      if (!signal?.aborted && this.users.get(key) === 1) rmSync(join(entry, SIZE), { force: true });
      for (const path of paths) await removeTree(join(cwd, path));
      return false;
    }
  }

  private async runAndFill(
    step: Step,
    key: string,
    paths: string[],
    use: CacheUse,
    execute: () => Promise<CommandResult>,
  ): Promise<CommandResult> {
    const warn = (error: unknown): undefined => this.warn(step, error);
    const before = await changedOutside(use.cwd, paths).catch(warn);
    const result = await execute();
    if (before && result.failure === null) await this.fill(key, paths, before, use).catch(warn);
    return result;
  }

  private async fill(
    key: string,
    paths: string[],
    before: string[],
    { cwd, maxBytes, signal }: CacheUse,
  ): Promise<void> {
    const made = paths.map((path) => join(cwd, path)).filter((path) => statsOf(path));
    if (made.length === 0) throw new Error(`it made none of ${paths.join(', ')}`);
    await requireNothingOutside(cwd, paths, before);
    for (const link of linesOf(await run(['find', ...made, '-type', 'l', '-lname', '/*'], '/', signal)))
      requireUnshared(cwd, link);
    const bytes = linesOf(await run(['du', '-sk', ...made], '/', signal)).reduce(
      (sum, line) => sum + 1024 * Number.parseInt(line),
      0,
    );
    if (!(bytes <= maxBytes)) throw new Error(`its ${bytes} bytes are over workspace.cacheMaxBytes`);
    await this.shrinkTo(maxBytes - bytes);
    const entry = join(this.directory, key);
    await removeTree(entry);
    ensurePrivateDirectory(entry);
    try {
      await copyPaths(cwd, join(entry, FILES), paths, signal);
      writeFileSync(join(entry, COUNT), await countFiles(entry, signal));
      writeFileSync(join(entry, SIZE), String(bytes));
    } catch (error) {
      // The disk may be full, and the worker needs the space more.
      await removeTree(entry);
      throw error;
    }
    // Another entry may have been filled meanwhile.
    await this.shrinkTo(maxBytes);
  }

  private warn({ name }: Step, error: unknown): undefined {
    this.diagnostics.warn('prepare_not_cached', [`the prepare step "${name}" is not cached: ${messageOf(error)}`]);
    return undefined;
  }
}
