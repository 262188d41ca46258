import { randomUUID } from 'node:crypto';
import { clock, DisconnectedError, isFinal, messageOf, PERMISSION_MODES, RpcError } from '@crewd/protocol';
import type { Params, ResilientClient, Result } from '@crewd/protocol';
import { callerEnv, resolveRun, resolveTask, withDaemon } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { tell, warn } from '../../core/commands/output.js';
import { promptText, readTextFile } from '../../core/commands/prompt-text.js';
import { shortId } from '../../system/text.js';
import { awaitAnswer, reportAnswer } from '../await-answer.js';
import { remedyFor } from '../wording.js';
import { chooseDirectory } from '../start-directory.js';
import { TimeLimit } from '../time-limit.js';

type Start = Params<'run/start'>;
type Started = Result<'run/start'>;

/** How long a start may take before the run's id is shown, so that another terminal can watch or cancel it. */
const SLOW_START_MS = 1_000;

async function describeStart(invocation: Invocation): Promise<Start> {
  if (invocation.has('--keep') && invocation.has('--detach'))
    throw invocation.misuse('give --keep or --detach, not both');
  if (invocation.has('--task') && invocation.has('--with')) throw invocation.misuse('give --task or --with, not both');
  const changed = [
    '--permission',
    '--workspace',
    '--base',
    '--from',
    '--after',
    '--dir',
    '--task',
    '--with',
    '--brief-file',
  ].find((flag) => invocation.has(flag));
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
    name: invocation.text('--name'),
    title: invocation.text('--title'),
    directory: chooseDirectory(invocation),
    onApproval: invocation.choice('--on-approval', ['wait', 'deny', 'fail']),
    base: invocation.text('--base'),
    on: invocation.text('--on'),
    queue: invocation.has('--queue') || invocation.has('--after') || undefined,
    brief: briefFile === undefined ? undefined : await readTextFile(briefFile),
    displayPreference: invocation.displayPreference,
    prompt: await promptText(invocation),
    callerEnv: callerEnv(),
  };
}

/** Resolves the ids that the flags give, and returns the call that starts the run. */
async function prepareStart(
  client: ResilientClient,
  start: Start,
  invocation: Invocation,
): Promise<() => Promise<Started>> {
  const [continued, peer, task, from] = ['--continue', '--with', '--task', '--from'].map((flag) =>
    invocation.text(flag),
  );
  if (continued !== undefined) {
    const { adapter, model, prompt, name, title, onApproval, displayPreference, newRunId, queue, on } = start;
    const priorRunId = await resolveRun(client, continued);
    const retry = {
      priorRunId,
      adapter,
      model,
      prompt,
      name,
      title,
      onApproval,
      displayPreference,
      newRunId,
      queue,
      on,
      resume: true,
      callerEnv: start.callerEnv,
    };
    return () => client.call('run/retry', retry);
  }
  const taskId =
    peer === undefined
      ? task && (await resolveTask(client, task))
      : (await client.call('run/get', { runId: await resolveRun(client, peer) })).taskId;
  const fromRunId = from && (await resolveRun(client, from));
  const after = await Promise.all(invocation.list('--after').map((given) => resolveRun(client, given)));
  const afterRunIds = after.length > 0 ? after : undefined;
  return () => client.call('run/start', { ...start, taskId, fromRunId, afterRunIds });
}

/** Starts the run. If the daemon dies meanwhile, the next one says by the run's id whether it was started. */
async function startOnce(
  client: ResilientClient,
  send: () => Promise<Started>,
  runId: string | undefined,
): Promise<Started> {
  try {
    return await send();
  } catch (error) {
    if (!(error instanceof DisconnectedError) || runId === undefined) throw error;
    const { runs } = await client.callUntilAnswered('run/list', () => ({ idPrefix: runId }));
    if (!runs[0]) throw new DisconnectedError(false);
    if (!isFinal(runs[0].state)) return { ...runs[0], warnings: [], sequence: 0 };
    throw new RpcError('run_ended', `run ${shortId(runId)} did not start: ${runs[0].reason}`, 'Start another run.', {
      runId,
    });
  }
}

/** Cancels the run on the first Ctrl-C, and ends this process on the second. */
class Cancellation {
  /** Set once a cancel has been asked for. It resolves when the daemon has answered. */
  done: Promise<void> | undefined;
  private isConfirmed: boolean = false;

  constructor(
    private readonly client: ResilientClient,
    private readonly runId: Promise<string>,
    private readonly limit: TimeLimit,
  ) {
    process.on('SIGINT', () => {
      if (this.done) this.quit();
      else this.done = this.cancel();
    });
  }

  /** Waits for the daemon's answer to a cancel, if one has been asked for. */
  async settled(): Promise<void> {
    await this.done;
  }

  private async cancel(): Promise<void> {
    tell('cancelling the run', 'yellow');
    try {
      const runId = await this.runId;
      await this.limit.enter('cancelling', runId);
      await this.client.callUntilAnswered('run/cancel', () => ({ runId }));
    } catch (error) {
      const isOver = error instanceof RpcError && ['illegal_transition', 'invalid_params'].includes(error.data.reason);
      if (!isOver) return tell(`crewd: the run was not cancelled: ${messageOf(error)}`, 'red');
      tell(`there was nothing to cancel: ${messageOf(error)}`, 'yellow');
    }
    this.isConfirmed = true;
  }

  private quit(): void {
    if (!this.isConfirmed)
      tell('the daemon has not confirmed the cancel yet; `crewd runs` shows the outcome', 'yellow');
    // Yields once, so that the cancel is written before the signal ends the process.
    setImmediate(() => process.removeAllListeners('SIGINT').kill(process.pid, 'SIGINT'));
  }
}

async function finish(client: ResilientClient, runId: string, outcome: 'succeeded' | 'failed'): Promise<void> {
  try {
    await client.callUntilAnswered('run/finish', () => ({ runId, outcome }));
  } catch (error) {
    // The run may have ended by itself in the meantime, or someone else may have ended it.
    if (!(error instanceof RpcError) || (error.data.reason !== 'illegal_transition' && !error.data.stopping))
      throw error;
    if (error.data.stopping)
      tell(`the daemon was stopped, so the run stays open: \`crewd send ${shortId(runId)} TEXT\` resumes it`);
  }
}

/** Gives a queued run this process's environment again after a crash. Throws if the daemon is stopped first. */
async function keepQueued(client: ResilientClient, runId: string): Promise<void> {
  const { hasLeft } = await client.callUntilAnswered('queue/wait', () => ({ runId, callerEnv: callerEnv() }));
  if (hasLeft) return;
  const cause = `the daemon was stopped, and run ${shortId(runId)} is still queued`;
  throw new RpcError('daemon_stopping', cause, '`crewd plan resume` lets it start.', { runId });
}

/** Says why a run that has answered is not finished, if it is to stay open. */
function whyOpen({ runId, attention }: Result<'run/wait'>, keeps: boolean): string | undefined {
  if (attention?.kind === 'budget' || attention?.kind === 'quarantine')
    return `, because ${attention.detail}: ${remedyFor(runId, attention)}`;
  if (attention?.kind === 'question') return `, because it has asked you something: ${remedyFor(runId, attention)}`;
  return keeps ? `: \`crewd send ${shortId(runId)} TEXT\`, then \`crewd finish ${shortId(runId)}\`` : undefined;
}

async function runToAnswer(
  invocation: Invocation,
  client: ResilientClient,
  start: Start,
  limit: TimeLimit,
): Promise<number> {
  const { nextSequence, takesNewRunId } = (await client.connection()).session;
  // A daemon of the first release chooses the id itself.
  const newRunId = takesNewRunId ? randomUUID() : undefined;
  const send = await prepareStart(client, { ...start, newRunId }, invocation);
  if (newRunId) await limit.enter('sent', newRunId);
  const starting = startOnce(client, send, newRunId);
  const cancellation = new Cancellation(
    client,
    newRunId
      ? Promise.resolve(newRunId)
      : starting.then(
          ({ runId }) => runId,
          () => '',
        ),
    limit,
  );
  const slow = clock.after(SLOW_START_MS, () => newRunId && tell(`run ${shortId(newRunId)} is starting`, 'dim'));
  const started = await starting.finally(() => {
    slow.cancel();
    // Waits for a cancel's answer, since the connection is closed if the start has failed.
    return cancellation.settled();
  });
  const { runId } = started;
  warn(started.warnings);
  if (invocation.has('--detach') && !cancellation.done) {
    await limit.enter('answered', runId);
    invocation.report(started, runId);
    return 0;
  }

  tell(
    `run ${shortId(runId)}: ${start.adapter}${start.queue ? '' : started.machine ? ` on ${started.machine}` : ` in ${started.workspacePath}`}`,
    'dim',
  );
  const answer = awaitAnswer(client, { runId, since: nextSequence - 1, limit });
  const result = await (start.queue ? Promise.race([answer, keepQueued(client, runId).then(() => answer)]) : answer);
  const status = reportAnswer(invocation, result);
  await cancellation.settled();
  const { leaseId } = start.queue ? await client.callUntilAnswered('run/get', () => ({ runId })) : started;
  if (leaseId !== undefined) {
    const [diff, land, merge] = ['diff', 'land', 'merge'].map((verb) => `\`crewd ${verb} ${shortId(runId)}\``);
    tell(`  any work is in its own workspace: ${diff} shows it, ${land} commits it, ${merge} applies it`, 'dim');
  }
  if (isFinal(result.state) || result.timedOut || cancellation.done) return status;

  const why = whyOpen(result, invocation.has('--keep'));
  if (why !== undefined) tell(`  the run stays open${why}`, result.attention ? 'yellow' : 'dim');
  else await finish(client, runId, status === 0 ? 'succeeded' : 'failed');
  await cancellation.settled();
  if (why === undefined && result.outcome !== null && status !== 0)
    tell(`  \`crewd run ${start.adapter} --continue ${shortId(runId)} TEXT\` goes on from there`, 'dim');
  return status;
}

export function run(invocation: Invocation): Promise<number> {
  const limit = new TimeLimit(invocation);
  return limit.run(async () => {
    const start = await describeStart(invocation);
    return withDaemon(invocation, (client) => runToAnswer(invocation, client, start, limit));
  });
}
