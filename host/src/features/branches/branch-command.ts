import { spawnSync } from 'node:child_process';
import { RpcError } from '@crewd/protocol';
import type { Branch } from '@crewd/protocol';
import { callerEnv, withRun } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { warn } from '../../core/commands/output.js';
import { Git, linesOf, withoutRepositoryVariables } from '../../core/workspaces/git.js';
import { shellQuote } from '../../system/commands.js';
import { shortId } from '../../system/text.js';
import { findGh } from './gh.js';

/** Chooses the remote as `git push` would. */
async function remoteFor(git: Git, name: string | undefined): Promise<string> {
  const remotes = linesOf(await git.text('remote'));
  for (const key of [`branch.${name}.pushRemote`, 'remote.pushDefault', `branch.${name}.remote`]) {
    const remote = await git.ask('config', key);
    if (remote !== null && remotes.includes(remote)) return remote;
  }
  if (remotes.includes('origin')) return 'origin';
  if (remotes.length === 1) return remotes[0]!;
  const remedy =
    remotes.length > 0
      ? 'Name one with `git config remote.pushDefault NAME`.'
      : 'Add one with `git remote add origin URL`.';
  throw new RpcError(
    'not_configured',
    `git has ${remotes.length > 0 ? 'several remotes' : 'no remote'} to push to`,
    remedy,
  );
}

/** Pushes from this process, where git has the person's terminal for a passphrase, and runs their hooks. */
function push({ directory }: Git, remote: string, { name }: Branch): boolean {
  const args = ['push', '--set-upstream', '--', remote, `refs/heads/${name}:refs/heads/${name}`];
  const env = withoutRepositoryVariables(process.env);
  return spawnSync('git', args, { cwd: directory, env, stdio: ['inherit', 2, 2] }).status === 0;
}

export function branch(invocation: Invocation): Promise<number> {
  const [git, name] = [new Git(invocation.paths.repository), invocation.args[1]];
  const pullRequest = invocation.has('--pr');
  const pushes = pullRequest || invocation.has('--push');
  if (pullRequest) findGh(process.env);
  return withRun(invocation, async (client, runId) => {
    if (pushes) await remoteFor(git, name);
    const made = await client.call('branch/commit', {
      runId,
      name,
      message: invocation.text('--message'),
      callerEnv: callerEnv(),
    });
    const { branchId, commit, commits, warnings = [] } = made;
    warn(warnings);
    const lines = [
      `run ${shortId(runId)} is on the branch ${made.name}${commits.length > 0 ? '' : ', with nothing new'}`,
      ...commits.map((each) => `  ${shortId(each.commit)} ${each.subject}`),
    ];
    if (!pushes) return (invocation.report(made, lines.join('\n')), 0);

    const remote = await remoteFor(git, made.name);
    if (!push(git, remote, made)) {
      const remedy = `Mend what git complains of. Then \`crewd branch ${shortId(runId)} ${shellQuote(made.name)} ${pullRequest ? '--pr' : '--push'}\` goes on.`;
      return invocation.reportFailure(
        made,
        new RpcError('push_failed', `${made.name} was not pushed to ${remote}`, remedy),
        lines.join('\n'),
      );
    }
    lines.push(`pushed to ${remote}`);
    try {
      const published = await client.call('branch/pushed', {
        branchId,
        remote,
        commit,
        pullRequest,
        callerEnv: callerEnv(),
      });
      invocation.report({ ...published, commits }, [...lines, published.pullRequest?.url ?? []].flat().join('\n'));
      return 0;
    } catch (error) {
      if (!(error instanceof RpcError)) throw error;
      return invocation.reportFailure({ ...made, pushed: { remote, commit } }, error, lines.join('\n'));
    }
  });
}
