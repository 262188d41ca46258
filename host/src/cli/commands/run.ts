import { isFinal, PERMISSION_MODES, RpcError } from '@crewd/protocol';
import type { Params, ResilientClient, Result } from '@crewd/protocol';
import { callerEnv, resolveRun, resolveTask, withDaemon } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { tell } from '../../core/commands/output.js';
import { promptText, readTextFile } from '../../core/commands/prompt-text.js';
import { shortId } from '../../system/text.js';
import { awaitAnswer, reportAnswer } from '../await-answer.js';
import { remedyFor } from '../wording.js';

type Start = Params<'run/start'>;

async function describeStart(invocation: Invocation): Promise<Start> {
  if (invocation.has('--keep') && invocation.has('--detach'))
    throw invocation.misuse('give --keep or --detach, not both');
  if (invocation.has('--task') && invocation.has('--with')) throw invocation.misuse('give --task or --with, not both');
  const changed = ['--model', '--permission', '--workspace', '--task', '--with', '--brief-file'].find((flag) =>
    invocation.has(flag),
  );
  if (invocation.has('--continue') && changed) {
    throw invocation.misuse(`--continue keeps the earlier run's settings, so it cannot take ${changed}`);
  }
  const briefFile = invocation.text('--brief-file');
  if (briefFile === '-' && invocation.text('--prompt-file') === '-')
    throw invocation.misuse('standard input can hold the prompt or the brief, not both');
  return {
    adapter: invocation.args[0]!,
    model: invocation.text('--model'),
    permissionMode: invocation.choice('--permission', PERMISSION_MODES),
    workspaceMode: invocation.choice('--workspace', ['shared', 'isolated', 'copy']),
    brief: briefFile === undefined ? undefined : await readTextFile(briefFile),
    displayPreference: invocation.displayPreference,
    prompt: await promptText(invocation),
    callerEnv: callerEnv(),
  };
}

async function begin(client: ResilientClient, start: Start, invocation: Invocation): Promise<Result<'run/start'>> {
  const [continued, peer, task] = ['--continue', '--with', '--task'].map((flag) => invocation.text(flag));
  if (peer !== undefined) {
    const { taskId } = await client.call('run/get', { runId: await resolveRun(client, peer) });
    return client.call('run/start', { ...start, taskId });
  }
  if (continued === undefined)
    return client.call('run/start', { ...start, taskId: task && (await resolveTask(client, task)) });
  const { adapter, prompt, displayPreference } = start;
  const priorRunId = await resolveRun(client, continued);
  return client.call('run/retry', {
    priorRunId,
    adapter,
    prompt,
    displayPreference,
    resume: true,
    callerEnv: start.callerEnv,
  });
}

async function finish(client: ResilientClient, runId: string, outcome: 'succeeded' | 'failed'): Promise<void> {
  try {
    await client.callUntilAnswered('run/finish', () => ({ runId, outcome }));
  } catch (error) {
    // Tolerates a run that has ended in the meantime, by itself or through another client.
    if (!(error instanceof RpcError) || (error.data.reason !== 'illegal_transition' && !error.data.stopping))
      throw error;
    if (error.data.stopping)
      tell(`the daemon was stopped, so the run stays open: \`crewd send ${shortId(runId)} TEXT\` resumes it`);
  }
}

export async function run(invocation: Invocation): Promise<number> {
  const timeoutSeconds = invocation.seconds('--timeout');
  const start = await describeStart(invocation);
  return withDaemon(invocation, async (client) => {
    const since = (await client.connection()).session.nextSequence - 1;
    const starting = begin(client, start, invocation);
    let cancelling: Promise<unknown> | undefined;
    // Handles only the first Ctrl-C, so that a second one still ends this process.
    process.once('SIGINT', () => {
      tell('cancelling the run', 'yellow');
      cancelling = starting
        .then(({ runId }) => client.callUntilAnswered('run/cancel', () => ({ runId })))
        .catch(() => undefined);
    });

    const started = await starting;
    const { runId } = started;
    for (const warning of started.warnings) tell(`crewd: ${warning}`, 'yellow');
    if (invocation.has('--detach') && !cancelling) {
      invocation.report(started, runId);
      return 0;
    }
    tell(`run ${shortId(runId)}: ${start.adapter} in ${started.workspacePath}`, 'dim');
    const result = await awaitAnswer(client, { runId, since, timeoutSeconds });
    const status = reportAnswer(invocation, result);
    await cancelling;
    if (started.leaseId !== undefined) {
      const [diff, merge, release] = ['diff', 'merge', 'release'].map((verb) => `\`crewd ${verb} ${shortId(runId)}\``);
      tell(`  its work is in its own workspace: ${diff}, ${merge}, then ${release}`, 'dim');
    }

    if (isFinal(result.state) || result.timedOut || cancelling) return status;
    const { attention } = result;
    if (attention?.kind === 'budget' || attention?.kind === 'quarantine') {
      tell(`  the run stays open, because ${attention.detail}: ${remedyFor(runId, attention)}`, 'yellow');
      return status;
    }
    if (attention?.kind === 'question') {
      tell(`  the run stays open, because it has asked you something: ${remedyFor(runId, attention)}`, 'yellow');
      return status;
    }
    if (invocation.has('--keep')) {
      tell(
        `  the run stays open: \`crewd send ${shortId(runId)} TEXT\`, then \`crewd finish ${shortId(runId)}\``,
        'dim',
      );
      return status;
    }
    await finish(client, runId, status === 0 ? 'succeeded' : 'failed');
    return status;
  });
}
