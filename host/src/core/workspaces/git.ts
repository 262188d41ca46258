import { spawn } from 'node:child_process';
import { closeSync, openSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import type { Writable } from 'node:stream';
import { killAfter, LIMITS, RpcError } from '@crewd/protocol';
import type { Environment } from '@crewd/protocol';
import { commonDirectoryOf, gitDirectoryOf } from './git-directories.js';
import { lookUp } from './object-lookup.js';
import type { Found } from './object-lookup.js';

/** The deadline for one git command. Checking out a huge repository through LFS takes minutes. */
const TIMEOUT_MS = 30 * 60_000;

/** How much of stderr is kept. It is far more than an error shows, because paths are read from git's warnings. */
const MAX_STDERR_CHARS = 1024 * 1024;

/** The size from which git streams a file and treats it as binary, instead of holding it in memory. */
export const LARGE_FILE_BYTES = 32 * 1024 * 1024;

/** The settings that Crew depends on, whatever the user's are. */
const SETTINGS = [
  // No hook, monitor or collection runs.
  'core.hooksPath=/dev/null',
  'core.fsmonitor=false',
  'gc.auto=0',
  // Private indexes stay whole files.
  'core.splitIndex=false',
  'index.sparse=false',
  // No work is overlooked: a new worktree keeps a reflog, and every file is looked at.
  'core.logAllRefUpdates=true',
  'core.ignoreStat=false',
  'core.safecrlf=false',
  'status.showUntrackedFiles=normal',
  `core.bigFileThreshold=${LARGE_FILE_BYTES}`,
  // Output has one form.
  'diff.suppressBlankEmpty=false',
  'i18n.commitEncoding=UTF-8',
  'i18n.logOutputEncoding=UTF-8',
];

/** The author of the commits that Crew makes to hold a tree, so that the user needs no git identity. */
const IDENTITY = { GIT_AUTHOR_NAME: 'Crew', GIT_AUTHOR_EMAIL: '', GIT_COMMITTER_NAME: 'Crew', GIT_COMMITTER_EMAIL: '' };

/**
 * The variables that git must not inherit. A daemon started from a git hook has them pointing at that hook's repository
 * and index, and `GIT_DIFF_OPTS` overrides even a diff's own arguments.
 */
const FOREIGN_VARIABLE =
  /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|QUARANTINE_PATH|DIFF_OPTS|PREFIX|NAMESPACE|\w+_PATHSPECS)$/;

export function withoutRepositoryVariables(env: Environment): Environment {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !FOREIGN_VARIABLE.test(name)));
}

/** git was ended by a signal, so it gave no answer, and may have left its lock files behind. */
export class GitKilledError extends RpcError {
  constructor(command: string, signal: string) {
    super('git_failed', `git ${command} was ended by ${signal}`, 'Try again.');
  }
}

export function linesOf(output: Buffer | string): string[] {
  return output.toString().split('\n').filter(Boolean);
}

export interface GitResult {
  status: number | null;
  stdout: Buffer;
  stderr: string;
}

export function gitFailure(args: string[], { stderr, status }: GitResult): RpcError {
  const cause = `git ${args[0]} failed: ${stderr.trim().slice(-LIMITS.detailChars) || `status ${status}`}`;
  const remedy = stderr.includes('usage: git')
    ? 'Crew needs git 2.38 or later.'
    : 'Mend what git complains of, and try again.';
  return new RpcError('git_failed', cause, remedy);
}

/** A path may hold any bytes, so lists of them are kept as latin1 until they are shown or opened. */
export function splitPaths(output: Buffer): string[] {
  return output.toString('latin1').split('\0').slice(0, -1);
}

/** Gives the entries of such a list that start as `start` matches, without splitting a list that may be long. */
export function entriesStarting(output: Buffer, start: RegExp): string[] {
  const matches = `\0${output.toString('latin1')}`.matchAll(new RegExp(`\0((?:${start.source})[^\0]*)`, 'g'));
  return Array.from(matches, ([, entry]) => entry!);
}

export function joinPaths(paths: string[]): Buffer {
  return Buffer.from(paths.map((path) => `${path}\0`).join(''), 'latin1');
}

export function shownPath(path: string): string {
  return Buffer.from(path, 'latin1').toString('utf8');
}

export function listedPath(shown: string): string {
  return Buffer.from(shown).toString('latin1');
}

/** Some of git's files that each worktree has for itself, and some that all share. git need not be asked for these. */
const OWN_FILES = ['index', 'BISECT_LOG'];
const SHARED_FILES = /^(worktrees$|refs\/crew\/)/;

/** A whole id or a ref, perhaps with its parent or its tree. Any other name is left to `git rev-parse`. */
const PLAIN_NAME = /^(HEAD|[0-9a-f]{40,64}|(refs|worktrees)\/[\w./-]+)\^?(\^\{tree\})?$/;

/** Runs git in one working directory. */
export class Git {
  constructor(
    readonly directory: string,
    private readonly env: Record<string, string> = {},
    /** Ends the git commands that are running, and refuses later ones. */
    readonly signal?: AbortSignal,
    private readonly inherited: Environment = process.env,
  ) {}

  with(env: Record<string, string>): Git {
    return new Git(this.directory, { ...this.env, ...env }, this.signal, this.inherited);
  }

  /** Gives a git that has a caller's environment in place of the daemon's, and so their identity and signing keys. */
  asCaller(callerEnv: Environment): Git {
    return new Git(this.directory, this.env, this.signal, callerEnv);
  }

  /** A listed path as the file system wants it. */
  fileAt(path: string): Buffer {
    return Buffer.concat([Buffer.from(`${this.directory}/`), Buffer.from(path, 'latin1')]);
  }

  /**
   * Runs git, and resolves whatever its exit status is. `output` takes the output in place of the result. A stream may
   * take any amount.
   */
  attempt(
    args: string[],
    input?: Buffer | Readable,
    output?: Writable | ((chunk: Buffer) => void),
  ): Promise<GitResult> {
    const env = {
      ...withoutRepositoryVariables(this.inherited),
      LC_ALL: 'C',
      GIT_TERMINAL_PROMPT: '0',
      GIT_OPTIONAL_LOCKS: '0',
      ...this.env,
    };
    const words = ['-C', this.directory, ...SETTINGS.flatMap((setting) => ['-c', setting]), ...args];
    return new Promise((resolve, reject) => {
      this.signal?.throwIfAborted();
      const child = spawn('git', words, { env });
      // Does not wait for the pipes, which a filter that git started may hold open.
      const stop = (): void => void child.once('exit', () => reject(new Error('git was stopped'))).kill();
      this.signal?.addEventListener('abort', stop);
      child.once('exit', () => this.signal?.removeEventListener('abort', stop));
      killAfter(TIMEOUT_MS, child, 'SIGTERM');
      const chunks: Buffer[] = [];
      let [bytes, stderr] = [0, ''];
      const take = typeof output === 'function' ? output : (chunk: Buffer): unknown => chunks.push(chunk);
      const collect = (chunk: Buffer): void => {
        try {
          if ((bytes += chunk.length) > LIMITS.artifactBytes) {
            const cause = `the output of git ${args[0]} is over the limit of ${LIMITS.artifactBytes} bytes`;
            throw new RpcError('too_large', cause, `Add generated files to .gitignore in ${this.directory}.`);
          }
          take(chunk);
        } catch (error) {
          child.stdout.destroy();
          child.kill();
          reject(error);
        }
      };
      if (typeof output === 'object') child.stdout.pipe(output).once('close', () => child.stdout.destroy());
      else child.stdout.on('data', collect);
      child.stderr
        .setEncoding('utf8')
        .on('data', (text: string) => (stderr = (stderr + text).slice(-MAX_STDERR_CHARS)));
      child.stdin.on('error', () => undefined);
      if (input instanceof Readable) input.pipe(child.stdin);
      else child.stdin.end(input);
      child.on('error', (error) =>
        reject(new RpcError('git_failed', `cannot run git: ${error.message}`, 'Install git.')),
      );
      child.on('close', (status, signal) =>
        signal
          ? reject(new GitKilledError(args[0]!, signal))
          : resolve({ status, stdout: Buffer.concat(chunks), stderr }),
      );
    });
  }

  /** Writes git's output to a new private file as it comes, so that memory does not follow its size. */
  async writeTo(file: string, args: string[]): Promise<void> {
    const fd = openSync(file, 'wx', 0o600);
    const result = await this.attempt(args, undefined, (chunk) => writeFileSync(fd, chunk)).finally(() =>
      closeSync(fd),
    );
    if (result.status !== 0) throw gitFailure(args, result);
  }

  /** Runs a command for which status 1 means "no" or "none". Gives its output, or null for that. */
  async ask(...args: string[]): Promise<string | null> {
    const result = await this.attempt(args);
    if (result.status !== 0 && result.status !== 1) throw gitFailure(args, result);
    return result.status === 0 ? result.stdout.toString().trim() : null;
  }

  async bytes(args: string[], input?: Buffer): Promise<Buffer> {
    const result = await this.attempt(args, input);
    if (result.status !== 0) throw gitFailure(args, result);
    return result.stdout;
  }

  async text(...args: string[]): Promise<string> {
    return (await this.bytes(args)).toString('utf8').trim();
  }

  async paths(...args: string[]): Promise<string[]> {
    return splitPaths(await this.bytes(args));
  }

  /** Gives the commit that a name stands for, or null if there is none. */
  async commitOf(name: string): Promise<string | null> {
    const found = await this.lookUp(name);
    if (found === null || found?.type === 'commit') return found && found.id;
    return this.ask('rev-parse', '--quiet', '--verify', '--end-of-options', `${name}^{commit}`);
  }

  /** Gives the commit at HEAD, or null before the first commit. */
  head(): Promise<string | null> {
    return this.commitOf('HEAD');
  }

  async treeOf(commit: string): Promise<string> {
    return (await this.lookUp(`${commit}^{tree}`))?.id ?? this.text('rev-parse', `${commit}^{tree}`);
  }

  /** Gives the name of the branch that is checked out, or null if HEAD is detached. */
  async branch(): Promise<string | null> {
    return (await this.text('branch', '--show-current')) || null;
  }

  async isAncestor(ancestor: string, commit: string): Promise<boolean> {
    return ancestor === commit || (await this.ask('merge-base', '--is-ancestor', ancestor, commit)) !== null;
  }

  /** Gives the absolute path of one of git's own files, such as `index`. */
  async pathOf(name: string): Promise<string> {
    if (name === 'index' && this.env.GIT_INDEX_FILE) return this.env.GIT_INDEX_FILE;
    const isOwn = OWN_FILES.includes(name);
    const isShared = SHARED_FILES.test(name);
    const directory = this.gitDirectory && (isOwn ? this.gitDirectory : isShared && commonDirectoryOf(this.directory));
    if (directory) return join(directory, name);
    return this.text('rev-parse', '--path-format=absolute', '--git-path', name);
  }

  /** The directory of this checkout's HEAD and index, unless git has to be asked for it. */
  get gitDirectory(): string | undefined {
    return this.env.GIT_DIR === undefined ? gitDirectoryOf(this.directory) : undefined;
  }

  private async lookUp(name: string): Promise<Found> {
    this.signal?.throwIfAborted();
    const key = PLAIN_NAME.test(name) ? this.gitDirectory : undefined;
    if (key === undefined) return undefined;
    return lookUp(key, name, (input, output) =>
      new Git(this.directory).attempt(['cat-file', '--batch-check'], input, output),
    );
  }

  commitTree(tree: string, parents: (string | null)[], message: string): Promise<string> {
    const parentArgs = [...new Set(parents)].flatMap((parent) => (parent === null ? [] : ['-p', parent]));
    return this.with(IDENTITY).text('commit-tree', '--no-gpg-sign', ...parentArgs, '-m', message, tree);
  }
}
