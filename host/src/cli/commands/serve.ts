import { randomUUID } from 'node:crypto';
import { closeSync } from 'node:fs';
import { resolve } from 'node:path';
import { EXIT_ALREADY_RUNNING, serveArguments } from '@crewd/protocol';
import { handOver, takeInheritance } from '../../daemon/succession.js';
import { INSTALLATION } from '../../system/installation.js';
import { requireNativeModules } from '../../system/native-modules.js';
import { ensurePrivateDirectory, socketPathIn } from '../../system/private-files.js';
import { describeProcess } from '../../system/processes.js';
import type { Invocation } from '../invocation.js';
import { print } from '../output.js';

/** Time for the last replies to leave. */
const EXIT_GRACE_MS = 200;

export async function serve(invocation: Invocation): Promise<number> {
  const { paths } = invocation;
  const idleSeconds = invocation.seconds('--idle-seconds');
  // Before the lock names this pid, so that `crewd stop` can never catch the daemon unprepared.
  const signalled = new Promise<string>((stop) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => stop(signal));
  });
  requireNativeModules();
  // It throws where processes cannot be listed. A daemon there could never tell a worker from its leader.
  describeProcess(process.pid);
  const { claimLock } = await import('../../daemon/lock.js');
  ensurePrivateDirectory(paths.directory);
  const socketPath = socketPathIn(paths.directory, 'runtime.sock');
  const inherited = takeInheritance();
  const identity = {
    pid: process.pid,
    instance_token: inherited?.token ?? randomUUID(),
    runtime_version: INSTALLATION.version,
    installation: INSTALLATION.root,
    project_id: paths.projectId,
    socket_path: socketPath,
  };
  const claim = await claimLock(paths, identity, inherited?.lock);
  if (!claim.won) {
    print(JSON.stringify(claim.holder ?? {}));
    return EXIT_ALREADY_RUNNING;
  }

  // Loaded only by the winner, so that losing a race for the lock costs little.
  const { composeDaemon } = await import('../../daemon/composition.js');
  const configFiles = invocation.list('--config').map((file) => resolve(file));
  const daemon = composeDaemon({ paths, configFiles, foreground: invocation.has('--foreground') });
  try {
    const successor = await daemon.serve({ socketPath, idleSeconds, signalled, isSuccessor: inherited !== undefined });
    const settings = serveArguments(paths, configFiles, idleSeconds);
    const handTo = (command: readonly string[]): Promise<boolean> =>
      handOver(paths, identity, claim.fd, [...command, ...settings]);
    // If that one cannot start, this release takes the workers back.
    if (successor && !(await handTo(successor)) && successor.join() !== INSTALLATION.crewd.join())
      await handTo(INSTALLATION.crewd);
  } finally {
    // Adopted keepers, or a plugin's timer, would keep a daemon that has failed or stopped alive.
    setTimeout(() => process.exit(), EXIT_GRACE_MS).unref();
  }
  closeSync(claim.fd);
  return 0;
}
