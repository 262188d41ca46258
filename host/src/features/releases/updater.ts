import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { configLayerPaths, connectOrSpawn, CrewError, messageOf } from '@crewd/protocol';
import type { Credentials, RuntimePaths } from '@crewd/protocol';
import { listRepositories } from '../../core/journal/all-repositories.js';
import { remedyOf } from '../../system/remedies.js';
import { findHolder, withFileLock } from '../../system/locks.js';
import { ensurePrivateDirectory, writeDurably } from '../../system/private-files.js';
import { binOf, historyFileOf, isStaged, readHistory, releaseInUse, scriptOf } from './history.js';
import type { History, Release } from './history.js';
import { requireUsableRelease } from './release-check.js';
import { restartDaemon, SuccessorError } from './restarting.js';
import type { Restarted } from './restarting.js';
import { fetchRelease, isSameBuild, installRelease, removeUnfinished, removeUnused } from './staging.js';

/**
 * How many staged releases are kept: the one in use and two to go back to. Releases installed by other means do not
 * count.
 */
const STAGED_KEPT = 3;

export interface Switch {
  from: string;
  to: string;
  restarted: Restarted[];
  /** The reason for each daemon that still runs its old release. */
  notRestarted: string[];
}

/**
 * Moves a state root from one release to another. One write of the history makes the switch, so every other step can
 * safely be cut short.
 */
export class Updater {
  constructor(
    private readonly stateRoot: string,
    private readonly credentials: Credentials,
    private readonly onStep: (step: string) => void,
  ) {}

  update(spec: string): Promise<Switch> {
    return this.withUpdateLock(async (history) => {
      this.onStep(`installing ${spec}; building its native modules can take minutes`);
      const fetched = await fetchRelease(this.stateRoot, spec);
      const inUse = history.at(-1)!;
      // Running the same update again resumes one that was cut short after its switch.
      if (isStaged(this.stateRoot, inUse) && isSameBuild(inUse, fetched))
        return this.switchTo(history, history, 'update');
      await this.check(fetched);
      const release = installRelease(this.stateRoot, fetched, history);
      const next = [...history.filter(({ root }) => root !== release.root), release];
      const dropped = next.filter((each) => isStaged(this.stateRoot, each)).slice(0, -STAGED_KEPT);
      return this.switchTo(
        next.filter((each) => !dropped.includes(each)),
        history,
        'update',
      );
    });
  }

  rollback(): Promise<Switch> {
    return this.withUpdateLock(async (history) => {
      // Running a rollback again resumes one that was cut short, and goes no further back.
      if (readHistory(this.stateRoot).unfinished === 'rollback') return this.switchTo(history, history, 'rollback');
      const before = history.at(-2);
      if (!before || !existsSync(scriptOf(before))) {
        const cause = before
          ? `crewd ${before.version} is no longer in ${before.root}`
          : 'there is no earlier release to go back to';
        throw new CrewError(cause, '`crewd update` takes any version, an older one too.');
      }
      // npm may have put another version in that place since.
      const { version } = JSON.parse(readFileSync(join(before.root, 'package.json'), 'utf8')) as Release;
      await this.check({ ...before, version });
      return this.switchTo([...history.slice(0, -2), { ...before, version }], history, 'rollback');
    });
  }

  private withUpdateLock(work: (history: Release[]) => Promise<Switch>): Promise<Switch> {
    const { stateRoot } = this;
    if (process.env.OMP_CREW_BINARY)
      throw new CrewError('OMP_CREW_BINARY is set, and overrides every release', 'Unset it.');
    ensurePrivateDirectory(binOf(stateRoot));
    const busy = new CrewError('another update or rollback is in progress', 'Try again once it has ended.');
    return withFileLock(join(binOf(stateRoot), 'update.lock'), { waitMs: 0, busy }, async () => {
      removeUnfinished(stateRoot);
      try {
        const inUse = await releaseInUse(stateRoot, process.env);
        return await work([...readHistory(stateRoot).releases.filter(({ root }) => root !== inUse.root), inUse]);
      } finally {
        removeUnfinished(stateRoot);
        removeUnused(stateRoot, readHistory(stateRoot).releases);
      }
    });
  }

  private async check(release: Release): Promise<void> {
    this.onStep(`checking that crewd ${release.version} starts, and can read the records`);
    for (const repository of await requireUsableRelease(this.stateRoot, release)) {
      this.onStep(`passing over ${repository}, whose journal is damaged`);
    }
  }

  private record(releases: Release[], from: Release, unfinished?: History['unfinished']): void {
    const others = readHistory(this.stateRoot).replaced.filter(({ root }) => root !== from.root);
    const history: History = {
      releases,
      replaced: isStaged(this.stateRoot, from) ? others : [...others, from],
      unfinished,
    };
    writeDurably(historyFileOf(this.stateRoot), `${JSON.stringify(history, null, 2)}\n`);
  }

  private async switchTo(next: Release[], before: Release[], command: History['unfinished']): Promise<Switch> {
    const [from, to] = [before.at(-1)!, next.at(-1)!];
    const result: Switch = { from: from.version, to: to.version, restarted: [], notRestarted: [] };
    this.record(next, from, command);
    for (const paths of listRepositories(this.stateRoot).known) {
      const holder = await findHolder(paths);
      if (!holder || holder.installation === to.root) continue;
      this.onStep(`restarting the daemon of ${paths.repository}`);
      try {
        const restarted = await restartDaemon(paths, this.credentials, to);
        if (restarted) result.restarted.push(restarted);
      } catch (error) {
        if (error instanceof SuccessorError && from !== to) await this.undo(before, paths, error);
        result.notRestarted.push(`${paths.repository}: ${messageOf(error)}\n${remedyOf(error) ?? ''}`.trim());
      }
    }
    this.record(next, from);
    return result;
  }

  /** Goes back to the previous release, after a daemon of the new one failed to start despite the checks. */
  private async undo(before: Release[], paths: RuntimePaths, failure: SuccessorError): Promise<never> {
    const release = before.at(-1)!;
    await this.check(release).catch((error: unknown) => {
      throw new CrewError(failure.message, `There is no way back, because ${messageOf(error)}`);
    });
    await this.switchTo(before, before, undefined);
    const configLayers = configLayerPaths(process.env, paths.repository);
    (
      await connectOrSpawn(paths, this.credentials, {
        crewd: [process.execPath, scriptOf(release)],
        configLayers,
        env: process.env,
      })
    ).close();
    throw new CrewError(failure.message, `crewd ${release.version} is in use again, and has the workers.`);
  }
}
