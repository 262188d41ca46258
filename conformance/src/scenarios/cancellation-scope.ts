import type { TrialRun } from '../stage/trial-run.js';
import { processTree, survivorsOf } from '../stage/process-tree.js';
import type { Stage } from '../stage/stage.js';
import { checkEqual, checkRefused } from '../stage/verdicts.js';
import { NEVER } from './scenario.js';
import type { Scenario } from './scenario.js';

const SHOW_MS = 1_000;

async function checkCancel(stage: Stage, run: TrialRun, scope: 'worker' | 'subtree'): Promise<void> {
  const processes = await processTree((await run.get()).pid!);
  const { state } = await stage.doing(`a ${scope} cancel`, stage.call('run/cancel', { runId: run.runId, scope }));
  checkEqual(`its state after a ${scope} cancel`, state, 'cancelled');
  checkEqual(`processes left after a ${scope} cancel`, await survivorsOf(processes), []);
}

export const cancellationScope: Scenario = {
  name: 'cancellation_scope',
  revision: 1,
  async run(stage: Stage): Promise<string> {
    stage.play({
      'Talk forever': { text: 'Well, as I was saying.\n\n', finishAfter: NEVER },
      'Think forever': { after: NEVER },
    });
    const talker = await stage.start('Talk forever');
    await talker.until('it to work', ({ state }) => state === 'working');
    await stage.asked('Talk forever');
    await stage.linger('some of the reply to show', SHOW_MS);
    const interrupt = stage.call('run/cancel', { runId: talker.runId, scope: 'turn' });
    const canInterrupt = stage.capabilities.steering === 'activeTurn';
    if (canInterrupt) {
      checkEqual(
        'its state after a turn cancel',
        (await stage.doing('the turn to stop', interrupt)).state,
        'waitingUser',
      );
      checkEqual("the cancelled turn's outcome", (await talker.settle()).outcome, 'interrupted');
    } else {
      await checkRefused('a turn cancel', interrupt);
    }
    await checkCancel(stage, talker, 'worker');

    const thinker = await stage.start('Think forever');
    await thinker.until('it to work', ({ state }) => state === 'working');
    await checkCancel(stage, thinker, 'subtree');
    return `a turn cancel ${canInterrupt ? 'interrupts' : 'is refused'}; worker and subtree cancels leave no process`;
  },
};
