import { randomUUID } from 'node:crypto';
import { closeSync } from 'node:fs';
import { resolve } from 'node:path';
import { EXIT_ALREADY_RUNNING, serveArguments } from '@crewd/protocol';
import type { Invocation } from '../../core/commands/invocation.js';
import { print } from '../../core/commands/output.js';
import { handOver, takeInheritedEnvironments, takeInheritedLock } from '../../daemon/handover.js';
import { INSTALLATION } from '../../system/installation.js';
import { claimLock } from '../../system/locks.js';
import { requireNativeModules } from '../../system/native-modules.js';
import { ensurePrivateDirectory, socketPathIn } from '../../system/private-files.js';
import { describeProcess } from '../../system/processes.js';

/** How long the process stays alive to send its last replies. */
const EXIT_GRACE_MS = 200;

export async function serve(invocation: Invocation): Promise<number> {
  const { paths } = invocation;
  const idleSeconds = invocation.seconds('--idle-seconds');
  // Installs the signal handlers before the lock file names this pid, so that `crewd stop` never signals too early.
  const signalled = new Promise<string>((stop) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => stop(signal));
  });
  requireNativeModules();
  // Throws if processes cannot be listed, because the daemon could then not tell a worker from its leader.
  describeProcess(process.pid);
  ensurePrivateDirectory(paths.directory);
  const socketPath = socketPathIn(paths.directory, 'runtime.sock');
  const inherited = takeInheritedLock();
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

  // Loads the daemon's code only after winning the lock, so that losing the race costs little.
  const { composeDaemon } = await import('../../daemon/composition.js');
  const configFiles = invocation.list('--config').map((file) => resolve(file));
  const { daemon, environments } = composeDaemon({
    paths,
    features: await invocation.host.features(),
    configFiles,
    foreground: invocation.has('--foreground'),
  });
  for (const [job, env] of inherited ? await takeInheritedEnvironments() : []) environments.byJob.set(job, env);
  try {
    const successor = await daemon.serve({ socketPath, idleSeconds, signalled, isSuccessor: inherited !== undefined });
    const settings = serveArguments(paths, configFiles, idleSeconds);
    const handTo = (command: readonly string[]): Promise<boolean> =>
      handOver(paths, identity, { lock: claim.fd, environments: [...environments.byJob] }, [...command, ...settings]);
    // If the successor cannot start, hands the workers to a new daemon of this release instead.
    if (successor && !(await handTo(successor)) && successor.join() !== INSTALLATION.crewd.join())
      await handTo(INSTALLATION.crewd);
  } finally {
    // Forces the exit, because adopted keepers or a plugin's timer would keep a failed or stopped daemon alive.
    setTimeout(() => process.exit(), EXIT_GRACE_MS).unref();
  }
  closeSync(claim.fd);
  return 0;
}
