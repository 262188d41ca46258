import { existsSync, readdirSync, readFileSync, realpathSync, statSync, writeFileSync } from 'node:fs';
import { readdir, rename, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { parseEnv } from 'node:util';
import { isCheckout, LIMITS, RpcError, withinTime } from '@crewd/protocol';
import type { Config, Lease, RuntimePaths } from '@crewd/protocol';
import { removeTree, shellQuote } from '../../system/commands.js';
import { Semaphore } from '../../system/concurrency.js';
import { inject, PATHS, service } from '../../system/injection.js';
import { ensurePrivateDirectory } from '../../system/private-files.js';
import { disconnectedWorkspace, requireRepository } from '../../system/remedies.js';
import { decodeText } from '../../system/text.js';
import { Jobs } from '../jobs.js';
import { Log } from '../journal/log.js';
import { Redactor } from '../journal/redactor.js';
import { secretValuesOf } from '../journal/secrets/values.js';
import { copyFiles, copyIndexEntries, walk } from './copying.js';
import { linkFilterFiles, requireFilterFiles } from './filter-files.js';
import { Git, gitFailure, joinPaths, splitPaths } from './git.js';
import { gitDirectoryOf, isDisconnected } from './git-directories.js';
import { RefreshedIndexes } from './refreshed-indexes.js';
import { deleteRefsUnder } from './refs.js';
import { baseOf, pin, pinsOf } from './revisions.js';
import { PRIVATE_INDEX_PREFIX } from './private-index.js';
import { allBut, takeSnapshot } from './snapshot.js';
import type { Snapshot } from './snapshot.js';
import { checkOutSubmodules } from './submodules.js';

const INCLUDE_FILE = '.worktreeinclude';
const DOTENV = /(^|\/)\.env(\.[^/]*)?$/;

const ON_EVERY_CORE = { GIT_CONFIG_PARAMETERS: "'checkout.workers=0'" };
const REMOVING = '.removing';
/** How long a removal is waited for. That of a large workspace goes on afterwards, since nobody can use its files. */
const REMOVAL_WAIT_MS = 250;

/** What a new workspace starts with, if not with the main checkout. */
export interface StartingPoint {
  head: string;
  /** The commit that its work is measured from. */
  base: string;
  /** The tree of its files. What differs from `head` is left uncommitted. */
  files?: string;
  /** Whether it has no worker's changes, for a repository whose own history does not show that. */
  isFromMain?: boolean;
}

/** Whether git takes a directory for the top of its checkout. */
async function isTop(git: Git): Promise<boolean> {
  const top = (await git.attempt(['rev-parse', '--show-toplevel'])).stdout.toString().replace(/\n$/, '');
  return existsSync(top) && realpathSync.native(top) === realpathSync.native(git.directory);
}

/** The directories behind leases: making them, reading them and removing them. */
@service()
export class Checkouts {
  /** Serializes changes to git's list of worktrees, which is not safe against two at once. */
  private readonly worktreeList = new Semaphore(1);
  private readonly indexes = new RefreshedIndexes();
  private readonly removals = new Map<string, Promise<void>>();

  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly redactor: Redactor,
    private readonly jobs: Jobs,
    private readonly log: Log,
  ) {}

  /** Where workspaces and private indexes are made. */
  get scratch(): string {
    ensurePrivateDirectory(this.paths.workspaces);
    return this.paths.workspaces;
  }

  /** The main checkout. A directory that is no repository is given one, kept among Crew's own files. */
  get main(): Git {
    const git = new Git(this.paths.repository);
    return this.ownGitDirectory ? git.with({ GIT_DIR: this.ownGitDirectory, GIT_WORK_TREE: git.directory }) : git;
  }

  private get ownGitDirectory(): string | undefined {
    return isCheckout(this.paths.repository) ? undefined : join(this.paths.directory, 'plain.git');
  }

  gitOf({ isolationKind, path }: Lease): Git {
    requireRepository(this.paths);
    if (isolationKind === 'shared') return this.main;
    if (isDisconnected(path, this.paths.repository)) throw disconnectedWorkspace(this.paths, path);
    // Requires the .git file. Without it git would search upward, and use whatever repository it found.
    if (isCheckout(path)) return new Git(path);
    const cause = `the workspace ${path} ${existsSync(path) ? 'has lost its .git file' : 'has been deleted'}`;
    throw new RpcError('workspace_gone', cause, 'Release its lease.');
  }

  /** Refuses a kind of workspace that this repository cannot have. Call it before anything is stored. */
  async requirePossible(kind: Lease['isolationKind']): Promise<void> {
    requireRepository(this.paths);
    if (kind !== 'shared' && !this.ownGitDirectory) await this.requireFilesBesideGit();
    if (kind !== 'gitWorktree' || (!this.ownGitDirectory && (await this.main.head()) !== null)) return;
    const [cause, first] = this.ownGitDirectory
      ? ['is not a git repository', 'Run `git init` and make']
      : ['has no commit', 'Make'];
    const remedy = `${first} a first commit, or use the workspace mode copy.`;
    throw new RpcError(
      'no_first_commit',
      `an isolated workspace needs a first commit, and ${this.paths.repository} ${cause}`,
      remedy,
    );
  }

  /** Refuses a `.git` that is bare, or whose files are in another directory. Nothing could be merged into it. */
  private async requireFilesBesideGit(): Promise<void> {
    const { repository } = this.paths;
    if (await isTop(this.main)) return;
    await this.main.text('rev-parse', '--git-dir');
    const cause = `${repository} is a bare repository, or its core.worktree names another directory`;
    throw new RpcError('file_unusable', cause, 'Make a checkout with `git worktree add`, and run Crew there.');
  }

  /** Makes a lease's workspace. Resolves with the commit that its patch is made against. */
  async create(lease: Lease, limits: Config['workspace'], signal: AbortSignal, from?: StartingPoint): Promise<string> {
    const { main, ownGitDirectory } = this;
    if (ownGitDirectory && !existsSync(ownGitDirectory))
      await new Git('/').text('init', '--quiet', '--bare', ownGitDirectory);
    if (from) return this.createFrom(lease, from, limits, signal);
    const head = await main.head();
    if (lease.isolationKind === 'shared')
      return head ? pin(main, lease, 'base', head) : this.pinSnapshot(main, lease, null);

    const start = head ?? (await this.pinSnapshot(main, lease, null));
    if (lease.isolationKind === 'copy') {
      const git = await this.register(lease.path, start, signal);
      await copyFiles(main, git, walk(main, this.paths.stateRoot), limits);
      await copyIndexEntries(main, git);
      const ignored = await git.bytes(['ls-files', '-z', '--others', '--ignored', '--exclude-standard']);
      writeFileSync(`${lease.path}.included`, ignored, { mode: 0o600 });
      // What the person had not committed is the copy's starting point, not the worker's doing.
      return this.pinSnapshot(git, lease, start);
    }
    return this.createFrom(lease, { head: start, base: start }, limits, signal);
  }

  private async createFrom(
    lease: Lease,
    { head, base, files }: StartingPoint,
    limits: Config['workspace'],
    signal: AbortSignal,
  ): Promise<string> {
    await pin(this.main, lease, 'base', base);
    await this.checkOut(lease.path, head, limits, signal, files);
    return base;
  }

  /**
   * Makes a detached worktree of a commit, with its submodules and the files that `.worktreeinclude` lists. If `files`
   * is given, that tree is checked out in place of the commit's.
   */
  async checkOut(
    path: string,
    commit: string,
    limits: Config['workspace'],
    signal: AbortSignal,
    files?: string,
  ): Promise<void> {
    const git = await this.register(path, commit, signal);
    await git.with(ON_EVERY_CORE).text('reset', '--quiet', '--hard', '--no-recurse-submodules');
    const included = await this.findIncluded(path);
    writeFileSync(`${path}.included`, joinPaths(included), { mode: 0o600 });
    await copyFiles(this.main, git, included, limits);
    if (files !== undefined) await git.text('read-tree', '--reset', '-u', '--no-recurse-submodules', files);
    await this.indexes.add(git);
    const others = readdirSync(this.scratch).map((name) => join(this.scratch, name));
    await checkOutSubmodules(
      git,
      this.main,
      others.filter((other) => other !== path && !other.endsWith(REMOVING)),
    );
    for (const file of included.filter((name) => DOTENV.test(name)).map((name) => git.fileAt(name))) {
      const stats = statSync(file, { throwIfNoEntry: false });
      if (stats?.isFile() && stats.size <= LIMITS.configBytes)
        this.redactor.addSecrets(secretValuesOf(parseEnv(readFileSync(file, 'utf8'))));
    }
  }

  /** Registers an empty worktree. Only this step holds the lock; filling the directory, which is slow, does not. */
  private async register(path: string, commit: string, signal: AbortSignal): Promise<Git> {
    const { main } = this;
    // Locks it, or `git worktree prune` would drop its commits while the state directory is not mounted.
    const flags = ['--quiet', '--detach', '--no-checkout', '--lock', '--reason', 'A workspace of Crew'];
    await this.worktreeList.run(() => main.text('worktree', 'add', ...flags, path, commit));
    const git = new Git(path, {}, signal);
    if (!(await isTop(git))) {
      // Under extensions.worktreeConfig, a shared core.worktree would point this worktree at the person's files.
      await git.text('config', '--worktree', 'core.bare', 'false');
      await git.text('config', '--worktree', 'core.worktree', path);
    }
    const source = gitDirectoryOf(main.directory);
    if (source) await linkFilterFiles(main, source, gitDirectoryOf(path)!);
    return git;
  }

  /** The ignored files that were copied into a workspace. They are the person's, and never part of its work. */
  includedIn({ path, isolationKind }: Lease): string[] {
    const list = `${path}.included`;
    return isolationKind !== 'shared' && existsSync(list) ? splitPaths(readFileSync(list)) : [];
  }

  async snapshot(lease: Lease): Promise<Snapshot> {
    const excluded = this.includedIn(lease);
    const frozen = lease.excluded?.length ? { paths: lease.excluded, at: await this.baseOf(lease) } : undefined;
    const git = this.gitOf(lease);
    const options = { scratch: this.scratch, base: lease.baseRevision, excluded, frozen, main: this.main };
    if (lease.isolationKind === 'shared') return takeSnapshot(git, options);
    await requireFilterFiles(git);
    return takeSnapshot(await this.indexes.forReading(git), { ...options, measuredFrom: () => this.baseOf(lease) });
  }

  /** Gives the lines of `git status --porcelain` for a workspace. */
  async status(lease: Lease): Promise<string[]> {
    const git = await this.indexes.forReading(this.gitOf(lease));
    return git.paths('status', '--porcelain', '-z', '--untracked-files=all', '--no-renames', ...allBut(lease.excluded));
  }

  /** Gives the commit that a workspace's changes are measured from, for bringing them to the main checkout. */
  async baseOf(lease: Lease, tip?: string): Promise<string> {
    return baseOf(this.main, lease, tip ?? (await this.gitOf(lease).head()), await this.main.head());
  }

  /** Whether a new workspace has nothing but the main checkout's files or history, and so no worker's changes. */
  async isFromMain(from: StartingPoint | undefined): Promise<boolean> {
    if (from === undefined) return true;
    if (from.files !== undefined) return false;
    const head = await this.main.head();
    return from.isFromMain ?? (head !== null && (await this.main.isAncestor(from.head, head)));
  }

  restoreCommand(ref: string): string {
    const gitDirFlag = this.ownGitDirectory ? ` --git-dir=${shellQuote(this.ownGitDirectory)}` : '';
    return `git${gitDirFlag} worktree add ../restored ${ref}`;
  }

  /**
   * Removes a lease's directory and refs without saving them. It never removes the main checkout or another worktree.
   */
  async destroy(lease: Lease): Promise<void> {
    if (lease.isolationKind !== 'shared') await this.remove(lease.path);
    if (existsSync(this.paths.repository)) await deleteRefsUnder(this.main, pinsOf(lease));
  }

  async remove(path: string): Promise<void> {
    // Renames first, so that a half-removed directory cannot be taken for the workspace and saved over its ref.
    const renamed = path + REMOVING;
    await this.removals.get(renamed);
    if (existsSync(path) && existsSync(renamed)) await removeTree(renamed);
    if (existsSync(path)) await rename(path, renamed);
    await withinTime(this.indexes.isLarge(path) ? 0 : REMOVAL_WAIT_MS, this.removeRenamed(renamed), () => undefined);
    await this.indexes.remove(path);
    await rm(`${path}.included`, { force: true });
    if (!existsSync(this.paths.repository)) return;
    // Removes git's record of the worktree by hand. git cannot remove one that a killed git has only half made.
    const record = join(await this.main.pathOf('worktrees'), basename(path));
    await this.worktreeList.run(() => removeTree(record));
  }

  /** Removes the private indexes of a daemon that died, and what it had not finished removing. */
  async sweep(): Promise<void> {
    const names = await readdir(this.paths.workspaces).catch(() => []);
    for (const name of names) {
      if (name.startsWith(PRIVATE_INDEX_PREFIX)) await removeTree(join(this.paths.workspaces, name));
      else if (name.endsWith(REMOVING)) this.removeRenamed(join(this.paths.workspaces, name)).catch(() => undefined);
    }
  }

  private removeRenamed(path: string): Promise<void> {
    const [removal, releaseHold] = [removeTree(path), this.jobs.hold()];
    const ended = removal.catch((error: unknown) => this.log.failure('cleanup_failed', error));
    this.removals.set(path, ended.finally(() => this.removals.delete(path)).finally(releaseHold));
    return removal;
  }

  private async pinSnapshot(git: Git, lease: Lease, parent: string | null): Promise<string> {
    const { tree } = await takeSnapshot(git, { scratch: this.scratch, base: null });
    return pin(
      this.main,
      lease,
      'base',
      await git.commitTree(tree, [parent], 'The files that a Crew workspace started with'),
    );
  }

  /**
   * The files that `.worktreeinclude` lists and git ignores. Any other untracked file is the person's unfinished work.
   */
  private async findIncluded(path: string): Promise<string[]> {
    const { main } = this;
    const file = join(main.directory, INCLUDE_FILE);
    if (!existsSync(file)) return [];
    // git reads neither UTF-16 nor old Mac line ends, so it is given a clean copy.
    writeFileSync(`${path}.included`, decodeText(readFileSync(file)).replace(/\r\n?/g, '\n'), { mode: 0o600 });
    const listed = await main.paths('ls-files', '-z', '--others', '--ignored', `--exclude-from=${path}.included`);
    const args = ['check-ignore', '-z', '--stdin'];
    const ignored = await main.attempt(args, joinPaths(listed));
    if (ignored.status !== 0 && ignored.status !== 1) throw gitFailure(args, ignored);
    return splitPaths(ignored.stdout);
  }
}
