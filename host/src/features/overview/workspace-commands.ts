// `crewd path` and `crewd exec`.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { constants } from 'node:os';
import { CrewError, systemCodeOf } from '@crewd/protocol';
import type { Run } from '@crewd/protocol';
import { withRun } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { tell } from '../../core/commands/output.js';
import { variablesFor } from '../../core/workspaces/variables.js';
import { shortId } from '../../system/text.js';

/** What a shell exits with for a program that it cannot run or find, and adds to the number of a signal. */
const [EXIT_UNUSABLE, EXIT_MISSING, EXIT_SIGNALLED] = [126, 127, 128];

async function findWorkspace(invocation: Invocation): Promise<Run & { workspacePath: string }> {
  const run = await withRun(invocation, (client, runId) => client.call('run/get', { runId }));
  const { runId, workspacePath, adapter } = run;
  if (workspacePath !== undefined && existsSync(workspacePath)) return { ...run, workspacePath };
  const id = shortId(runId);
  const remedy =
    workspacePath && run.vendorSessionId !== null
      ? `\`crewd run ${adapter} --continue ${id} TEXT\` makes a released one again.`
      : `See \`crewd show ${id}\`.`;
  throw new CrewError(`run ${id} has no workspace${workspacePath ? ' any more' : ''}`, remedy, {
    code: 'workspace_gone',
  });
}

export async function path(invocation: Invocation): Promise<void> {
  const { runId, workspacePath } = await findWorkspace(invocation);
  invocation.report({ runId, workspacePath }, workspacePath);
}

export async function exec(invocation: Invocation): Promise<number> {
  const [, program, ...args] = invocation.args;
  if (!program) throw invocation.misuse('exec needs a command after "--"');
  const { runId, port, workspacePath: cwd } = await findWorkspace(invocation);
  // The command gets Ctrl-C from the terminal too, and decides what becomes of it.
  process.on('SIGINT', () => undefined);
  const env = { ...process.env, ...variablesFor(invocation.paths, runId, port), PWD: cwd };
  const { status, signal, error } = spawnSync(program, args, { cwd, env, stdio: 'inherit' });
  if (!error) return status ?? EXIT_SIGNALLED + constants.signals[signal!];
  const isMissing = systemCodeOf(error) === 'ENOENT';
  tell(
    `crewd: cannot run ${program}: ${isMissing ? 'there is no such program; for a shell line, use `sh -c`' : error.message}`,
    'red',
  );
  return isMissing ? EXIT_MISSING : EXIT_UNUSABLE;
}
