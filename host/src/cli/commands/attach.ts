import { setTimeout as sleep } from 'node:timers/promises';
import { connectIfRunning, CrewError, RpcError } from '@crewd/protocol';
import type { Result, RuntimePaths } from '@crewd/protocol';
import { callerEnv, credentialsFor, withRun } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { tell } from '../../core/commands/output.js';
import { shortId } from '../../system/text.js';
import { view } from '../viewer.js';
import type { ViewEnding } from '../viewer.js';

/** How long the news that a remote worker has ended may come after its terminal closes. */
const NEWS_MS = 2_000;
const POLL_MS = 250;

type LiveRun = Result<'run/get'> & { attachSocket: string };

function findLiveRun(invocation: Invocation): Promise<LiveRun> {
  return withRun(invocation, async (client, runId) => {
    const run = await client.call('run/get', { runId });
    if (run.attachSocket !== null) return run as LiveRun;
    const cause = `run ${shortId(runId)} has no live worker (state: ${run.state})`;
    throw new CrewError(cause, `\`crewd show ${shortId(runId)}\` says what became of it.`, { code: 'no_live_worker' });
  });
}

/** Shows a worker on another machine, and again whenever a lost link or a stopped daemon is back. */
async function viewRemote(
  paths: RuntimePaths,
  { runId, machine, attachSocket }: LiveRun,
  holds: boolean,
): Promise<ViewEnding> {
  const read = async (): Promise<Result<'run/get'> | undefined> => {
    const client = await connectIfRunning(paths, credentialsFor('display'));
    return client
      ?.call('run/get', { runId })
      .catch(() => undefined)
      .finally(() => client.close());
  };
  const hasEnded = async (): Promise<boolean> => {
    for (let waited = 0; waited < NEWS_MS; waited += POLL_MS, await sleep(POLL_MS))
      if ((await read())?.attachSocket === null) return true;
    return false;
  };
  for (;;) {
    const ending = await view(attachSocket, { holds, hasEnded }).catch(() => 'ended');
    if (ending === 'detached') return ending;
    if (await hasEnded()) return 'ended';
    tell(`the link to ${machine} is lost, and its worker goes on. Waiting for it; Ctrl-C leaves`, 'yellow');
    for (let run = await read(); !run || run.unreachable; run = await read()) await sleep(NEWS_MS);
  }
}

export async function attach(invocation: Invocation): Promise<void> {
  const [given, holds] = [invocation.text('--socket'), invocation.has('--hold')];
  const run = given === undefined ? await findLiveRun(invocation) : undefined;
  const ending = await (run?.machine === undefined
    ? view(given ?? run!.attachSocket, { holds })
    : viewRemote(invocation.paths, run, holds));
  tell(ending === 'detached' ? 'detached; the worker goes on' : 'the worker has ended');
}

export function reopen(invocation: Invocation): Promise<number> {
  const { displayPreference } = invocation;
  return withRun(invocation, async (client, runId) => {
    const pane = await client.call('pane/reopen', { runId, displayPreference, callerEnv: callerEnv() });
    if (pane.paneRef === null) {
      const remedy = `\`crewd attach ${shortId(runId)}\` shows the worker in this terminal.`;
      return invocation.reportFailure(pane, new RpcError('no_display', 'no display can open a pane from here', remedy));
    }
    invocation.report(pane, `${pane.backend} pane ${pane.paneRef}`);
    return 0;
  });
}
