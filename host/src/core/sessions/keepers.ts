import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { createConnection } from 'node:net';
import { join } from 'node:path';
import type { RuntimePaths } from '@crewd/protocol';
import { REPLAY_SOCKET_VARIABLE } from '@crewd/protocol/keeper';
import type { KeeperSockets, WorkerProcess } from '@crewd/protocol/keeper';
import { inject, PATHS, service } from '../../system/injection.js';
import { INSTALLATION } from '../../system/installation.js';
import { socketPathIn } from '../../system/private-files.js';
import {
  cpuMsOfSession,
  describeProcess,
  killProcessTrees,
  findByArgument,
  identify,
  isSameProcess,
} from '../../system/processes.js';
import { SocketLink } from './keeper-link.js';
import type { KeeperLink } from './keeper-link.js';
import { Launches } from './launches.js';
import type { LaunchRecord } from './launches.js';

/** Gives the paths of a keeper's sockets. `id` is also the name of the worker's directory. */
export function keeperSockets(paths: RuntimePaths, id: string): KeeperSockets {
  const at = (role: string): string => socketPathIn(paths.directory, `${id.slice(-12)}.${role}`);
  return { control: at('keeper'), hooks: at('hooks'), bridge: at('bridge'), attach: at('attach') };
}

/**
 * Gives the id of every keeper that has left a file. For a keeper with no directory, only the end of the id is known.
 */
export function keeperIdsIn(paths: RuntimePaths): string[] {
  const ids = existsSync(paths.workers) ? readdirSync(paths.workers) : [];
  const endings = readdirSync(paths.directory).flatMap((name) => /^(\w{12})\.keeper$/.exec(name)?.[1] ?? []);
  return [...ids, ...endings.filter((ending) => !ids.some((id) => id.endsWith(ending)))];
}

/** The pids of a repository's keepers, found without its journal. */
export function findKeepers(paths: RuntimePaths): number[] {
  return keeperIdsIn(paths).flatMap((id) => findByArgument(keeperSockets(paths, id).control));
}

/** Time for a vendor that lost its terminal to save its session. */
const GRACE_MS = 1_000;

function removeFiles(directory: string, sockets: KeeperSockets): void {
  for (const path of [...Object.values(sockets), directory]) rmSync(path as string, { recursive: true, force: true });
}

/** Starts, finds and ends keepers' processes. A test replaces this class to keep its keepers in memory. */
@service()
export class Keepers {
  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly launches: Launches,
  ) {}

  /** False for a replay, whose player stands in for each keeper as it is launched. */
  get canStartEarly(): boolean {
    return process.env[REPLAY_SOCKET_VARIABLE] === undefined;
  }

  async connect(controlSocket: string): Promise<KeeperLink> {
    const socket = createConnection(controlSocket);
    await once(socket, 'connect');
    return new SocketLink(socket);
  }

  /** Starts a keeper in a session of its own, with none of the daemon's environment, and connects to it. */
  async spawn(controlSocket: string): Promise<KeeperLink> {
    const replay = process.env[REPLAY_SOCKET_VARIABLE];
    if (replay !== undefined) {
      await once(createConnection(replay).end(controlSocket).resume(), 'close');
      return this.connect(controlSocket);
    }
    const { node } = INSTALLATION;
    if (!existsSync(node)) {
      throw new Error(`the daemon's Node, ${node}, is gone, and its PATH has no other: run \`crewd restart\``);
    }
    const child = spawn(node, [INSTALLATION.keeper, controlSocket], {
      cwd: '/',
      // glibc would give each of V8's threads a heap of its own, for 2 MB more.
      env: { MALLOC_ARENA_MAX: '1', CREW_DAEMON_PID: String(process.pid) },
      detached: true,
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    let stderr = '';
    child.stderr.on('data', (chunk: Buffer) => (stderr += chunk.toString()));
    await new Promise<void>((resolve, reject) => {
      child.stdout.once('data', () => resolve());
      child.once('error', reject);
      child.once('close', () => reject(new Error(`the keeper ended: ${/^\w*Error.*/m.exec(stderr)?.[0] ?? stderr}`)));
    });
    child.stdout.destroy();
    child.stderr.destroy();
    child.unref();
    return this.connect(controlSocket);
  }

  /** The CPU time that a worker and its children have used. */
  cpuMsOf({ pid }: WorkerProcess): number {
    return cpuMsOfSession(pid);
  }

  /**
   * Kills a dead worker's leftover processes and removes its files, as its keeper does when it ends well. A process
   * counts only if it is provably ours: the same pid and start time, or in the session of a worker that was seen alive.
   */
  async cleanUp(record: LaunchRecord, keeper: WorkerProcess | null): Promise<void> {
    const { process: worker, directory, sockets } = record;
    // A keeper that never answered is found by its socket's path. It would otherwise live until its orphan timeout.
    const keepers = keeper ? [keeper] : findByArgument(sockets.control).map(identify);
    const atWorkersPid = worker && describeProcess(worker.pid);
    // Decides whether the session is still the worker's. The kernel does not reuse a pid while a session has it as its
    // id.
    const isSessionOurs = atWorkersPid ? isSameProcess(atWorkersPid, worker) : keeper !== null;
    await killProcessTrees(
      (candidate) =>
        keepers.some((each) => isSameProcess(candidate, each)) || (isSessionOurs && candidate.session === worker?.pid),
      GRACE_MS,
    );
    removeFiles(directory, sockets);
  }

  /**
   * Cleans up after workers whose exit an earlier daemon stored just before it died. A keeper that the journal does not
   * know may still have a worker, so it is left to its orphan timeout.
   */
  async cleanUpLeftovers(): Promise<void> {
    const { paths, launches } = this;
    const live = new Set(launches.live().map(({ sockets }) => sockets.control));
    for (const id of keeperIdsIn(paths)) {
      const [directory, sockets] = [join(paths.workers, id), keeperSockets(paths, id)];
      if (live.has(sockets.control)) continue;
      const record = launches.findByDirectory(directory);
      if (record) await this.cleanUp(record, null);
      else if (findByArgument(sockets.control).length === 0) removeFiles(directory, sockets);
    }
  }
}
