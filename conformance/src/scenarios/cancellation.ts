import { execFile } from 'node:child_process';
import { checkEqual, checkRefused } from '../context/checks.js';
import type { RunHandle } from '../context/run-handle.js';
import type { Scenario, ScenarioContext } from '../context/scenario-context.js';
import { NEVER } from '../model/script.js';

const REPLY_SHOW_MS = 1_000;

/** Lists live processes with their parents. Zombies are left out, because they have already exited. */
async function listProcesses(selection: string[]): Promise<[pid: number, parent: number][]> {
  const listing = await new Promise<string>((resolve) =>
    execFile('ps', [...selection, '-o', 'pid=,ppid=,stat='], (_error, stdout) => resolve(stdout)),
  );
  return [...listing.matchAll(/(\d+) +(\d+) +[^Z ]/g)].map(([, pid, parent]) => [Number(pid), Number(parent)]);
}

/** Returns a process and its descendants, or only the process if `ps` is missing. */
async function processTree(root: number): Promise<number[]> {
  const processes = await listProcesses(['-A']);
  const tree = new Set([root]);
  for (const member of tree) for (const [pid, parent] of processes) if (parent === member) tree.add(pid);
  return [...tree];
}

function exists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

async function stillRunning(pids: number[]): Promise<number[]> {
  const left = pids.filter(exists);
  return left.length === 0 ? [] : (await listProcesses(['-p', left.join()])).map(([pid]) => pid);
}

async function checkCancel(context: ScenarioContext, run: RunHandle, scope: 'worker' | 'subtree'): Promise<void> {
  const processes = await processTree((await run.get()).pid!);
  const { state } = await context.waitFor(`a ${scope} cancel`, context.call('run/cancel', { runId: run.runId, scope }));
  checkEqual(`its state after a ${scope} cancel`, state, 'cancelled');
  checkEqual(`processes left after a ${scope} cancel`, await stillRunning(processes), []);
}

export const cancellationScope: Scenario = {
  name: 'cancellation_scope',
  revision: 1,
  async run(context: ScenarioContext): Promise<string> {
    context.setScript({
      'Talk forever': { text: 'Well, as I was saying.\n\n', finishAfter: NEVER },
      'Think forever': { after: NEVER },
    });
    const streamingRun = await context.start('Talk forever');
    await streamingRun.until('it to work', ({ state }) => state === 'working');
    await context.waitForModelPrompt('Talk forever');
    await context.letVendorRun('some of the reply to show', REPLY_SHOW_MS);
    const interrupt = context.call('run/cancel', { runId: streamingRun.runId, scope: 'turn' });
    const canInterrupt = context.capabilities.steering === 'activeTurn';
    if (canInterrupt) {
      checkEqual(
        'its state after a turn cancel',
        (await context.waitFor('the turn to stop', interrupt)).state,
        'waitingUser',
      );
      checkEqual("the cancelled turn's outcome", (await streamingRun.waitForTurnEnd()).outcome, 'interrupted');
    } else {
      await checkRefused('a turn cancel', interrupt);
    }
    await checkCancel(context, streamingRun, 'worker');

    const silentRun = await context.start('Think forever');
    await silentRun.until('it to work', ({ state }) => state === 'working');
    await checkCancel(context, silentRun, 'subtree');
    return `a turn cancel ${canInterrupt ? 'interrupts' : 'is refused'}; worker and subtree cancels leave no process`;
  },
};
