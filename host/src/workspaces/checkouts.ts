import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { OWNER_FILE, RpcError } from '@crewd/protocol';
import type { Config, Lease, RuntimePaths } from '@crewd/protocol';
import { inject, singleton } from 'tsyringe';
import { ensurePrivateDirectory, writePrivateFiles } from '../system/private-files.js';
import { shellQuote } from '../system/programs.js';
import { decodeText } from '../system/text-files.js';
import { PATHS } from '../system/tokens.js';
import { Turns } from '../system/turns.js';
import { copyFiles, walk } from './copying.js';
import { Git, gitFailure, joinPaths, splitPaths } from './git.js';
import { takeSnapshot } from './snapshot.js';
import type { Snapshot } from './snapshot.js';

const INCLUDE_FILE = '.worktreeinclude';

/** The directories behind leases: making them, reading them, saving them and removing them. */
@singleton()
export class Checkouts {
  /** git's list of worktrees is not safe against two changes at once. */
  private readonly worktreeList = new Turns(1);

  constructor(@inject(PATHS) private readonly paths: RuntimePaths) {}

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
    return existsSync(join(this.paths.repository, '.git')) ? undefined : join(this.paths.directory, 'plain.git');
  }

  gitOf({ isolationKind, path }: Lease): Git {
    if (isolationKind === 'shared') return this.main;
    // Or git would look upward, and take whatever repository it finds there for this one.
    if (existsSync(join(path, '.git'))) return new Git(path);
    const cause = `the workspace ${path} ${existsSync(path) ? 'has lost its .git file' : 'has been deleted'}`;
    throw new RpcError('invalid_params', cause, 'Release its lease.');
  }

  /** Refuses before anything is stored. */
  async requirePossible(kind: Lease['isolationKind']): Promise<void> {
    if (kind !== 'gitWorktree' || (!this.ownGitDirectory && (await this.main.head()) !== null)) return;
    const [cause, first] = this.ownGitDirectory
      ? ['is not a git repository', 'Run `git init` and make']
      : ['has no commit', 'Make'];
    const remedy = `${first} a first commit, or use the workspace mode copy.`;
    throw new RpcError(
      'invalid_params',
      `an isolated workspace needs a first commit, and ${this.paths.repository} ${cause}`,
      remedy,
    );
  }

  /** Resolves with the commit that its patch is made against. */
  async create(lease: Lease, limits: Config['workspace']): Promise<string> {
    const { main, ownGitDirectory } = this;
    if (ownGitDirectory && !existsSync(ownGitDirectory))
      await new Git('/').text('init', '--quiet', '--bare', ownGitDirectory);
    const head = await main.head();
    if (lease.isolationKind === 'shared') return head ?? this.pinSnapshot(main, lease, null);

    writePrivateFiles(this.paths.directory, { [OWNER_FILE]: this.paths.repository });
    const start = head ?? (await this.pinSnapshot(main, lease, null));
    // Only the registration takes turns; filling the directory, which is the slow part, does not.
    await this.worktreeList.take(() =>
      main.text('worktree', 'add', '--quiet', '--detach', '--no-checkout', lease.path, start),
    );
    const git = this.gitOf(lease);
    if (lease.isolationKind === 'copy') {
      await copyFiles(main, git, walk(main, this.paths.stateRoot), limits);
      await git.text('read-tree', start);
      // What the person had not committed is the copy's starting point, not the worker's doing.
      return this.pinSnapshot(git, lease, start);
    }
    await git.text('reset', '--quiet', '--hard', '--no-recurse-submodules');
    const included = await this.findIncluded(lease);
    writeFileSync(`${lease.path}.included`, joinPaths(included), { mode: 0o600 });
    await copyFiles(main, git, included, limits);
    return start;
  }

  snapshot(lease: Lease): Promise<Snapshot> {
    const list = `${lease.path}.included`;
    const excluded = lease.isolationKind === 'gitWorktree' && existsSync(list) ? splitPaths(readFileSync(list)) : [];
    return takeSnapshot(this.gitOf(lease), { scratch: this.scratch, base: lease.baseRevision, excluded });
  }

  /** The commits made in it, oldest first. */
  async commitsIn(lease: Lease): Promise<string[]> {
    const git = this.gitOf(lease);
    const head = await git.head();
    return head === null
      ? []
      : (await git.text('rev-list', '--reverse', head, `^${lease.baseRevision}`)).split('\n').filter(Boolean);
  }

  /** Keeps a commit from garbage collection for as long as the lease lasts. */
  async pin({ leaseId }: Lease, name: 'base' | 'merged', commit: string): Promise<string> {
    await this.main.text('update-ref', `refs/crew/leases/${leaseId}/${name}`, commit);
    return commit;
  }

  /** Puts its commits and its files under a ref, unless the main checkout has had all of it. */
  async save(lease: Lease): Promise<{ savedRef: string | null; omitted: string[] }> {
    const savedRef = `refs/crew/saved/${lease.leaseId}`;
    if (!existsSync(lease.path)) {
      // Its files were deleted by hand, but git still knows its last commit.
      const head = await this.main.attempt(['rev-parse', '--quiet', '--verify', `worktrees/${lease.leaseId}/HEAD`]);
      const commit = head.stdout.toString().trim();
      if (commit === '' || commit === lease.baseRevision) return { savedRef: null, omitted: [] };
      await this.main.text('update-ref', savedRef, commit);
      return { savedRef, omitted: [] };
    }
    const git = this.gitOf(lease);
    const { tree, omitted } = await this.snapshot(lease);
    const landed = await git.text('rev-parse', `${lease.mergedRevision ?? lease.baseRevision}^{tree}`);
    if (tree === landed && (await this.commitsIn(lease)).length === 0) return { savedRef: null, omitted };
    const commit = await git.commitTree(
      tree,
      [await git.head()],
      `The workspace of Crew run ${lease.runId}, as it was left`,
    );
    await this.main.text('update-ref', savedRef, commit);
    return { savedRef, omitted };
  }

  restoreCommand(ref: string): string {
    const place = this.ownGitDirectory ? ` --git-dir=${shellQuote(this.ownGitDirectory)}` : '';
    return `git${place} worktree add ../restored ${ref}`;
  }

  /** Removes its directory without saving it. Never the main checkout, and no worktree but its own. */
  async destroy(lease: Lease): Promise<void> {
    if (lease.isolationKind !== 'shared') {
      await rm(lease.path, { recursive: true, force: true, maxRetries: 2 });
      await rm(`${lease.path}.included`, { force: true });
      // It fails if the worktree was never registered, which leaves nothing to do.
      await this.worktreeList.take(() => this.main.attempt(['worktree', 'remove', '--force', '--force', lease.path]));
    }
    for (const name of ['base', 'merged'])
      await this.main.attempt(['update-ref', '-d', `refs/crew/leases/${lease.leaseId}/${name}`]);
  }

  private async pinSnapshot(git: Git, lease: Lease, parent: string | null): Promise<string> {
    const { tree } = await takeSnapshot(git, { scratch: this.scratch, base: parent });
    return this.pin(
      lease,
      'base',
      await git.commitTree(tree, [parent], 'The files that a Crew workspace started with'),
    );
  }

  /** The files that `.worktreeinclude` lists and git ignores. Any other untracked file is the person's unfinished work. */
  private async findIncluded({ path }: Lease): Promise<string[]> {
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
