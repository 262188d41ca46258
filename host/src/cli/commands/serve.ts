import { randomUUID } from 'node:crypto';
import { closeSync } from 'node:fs';
import { resolve } from 'node:path';
import { EXIT_ALREADY_RUNNING, serveArguments } from '@crewd/protocol';
import { startSuccessor, takeInheritedLock } from '../../daemon/succession.js';
import { INSTALLATION } from '../../system/installation.js';
import { requireNativeModules } from '../../system/native-modules.js';
import { ensurePrivateDirectory, socketPathIn } from '../../system/private-files.js';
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
  const { claimLock } = await import('../../daemon/lock.js');
  ensurePrivateDirectory(paths.directory);
  const socketPath = socketPathIn(paths.directory, 'runtime.sock');
  const identity = {
    pid: process.pid,
    instance_token: randomUUID(),
    runtime_version: INSTALLATION.version,
    project_id: paths.projectId,
    socket_path: socketPath,
  };
  const claim = await claimLock(paths, identity, takeInheritedLock());
  if (!claim.won) {
    print(JSON.stringify(claim.holder ?? {}));
    return EXIT_ALREADY_RUNNING;
  }

  // Loaded only by the winner, so that losing a race for the lock costs little.
  const { composeDaemon } = await import('../../daemon/composition.js');
  const configFiles = invocation.list('--config').map((file) => resolve(file));
  const daemon = composeDaemon({ paths, configFiles, foreground: invocation.has('--foreground') });
  try {
    const successor = await daemon.serve({ socketPath, idleSeconds, signalled });
    const settings = serveArguments(paths, configFiles, idleSeconds);
    if (successor) await startSuccessor(paths, [...successor, ...settings], claim.fd);
  } finally {
    // Adopted keepers, or a plugin's timer, would keep a daemon that has failed or stopped alive.
    setTimeout(() => process.exit(), EXIT_GRACE_MS).unref();
  }
  closeSync(claim.fd);
  return 0;
}
