import type { Stage } from '../stage/stage.js';
import { check, checkEqual, isUnknownScreen } from '../stage/verdicts.js';
import type { Scenario } from './scenario.js';

const STAY_MS = 1_000;

export const dialogDetection: Scenario = {
  name: 'dialog_detection',
  revision: 1,
  isUntrusted: true,
  async run(stage: Stage): Promise<string> {
    stage.play({ 'Say hello': { text: 'Hello.' } });
    const run = await stage.start('Say hello');
    if (!stage.scripted('hasStartupDialog')) {
      await run.answer('Hello');
      return 'the vendor has no start-up dialog';
    }
    const { kind, detail } = await run.until(
      'a dialog to be named',
      ({ attention }) => !isUnknownScreen(attention) && attention,
    );
    check(kind === 'dialog', `the dialog was reported as ${kind}: ${detail}`);
    await stage.linger('the dialog to stay', STAY_MS);
    const [{ state, attention }, { messages }] = [
      await run.get(),
      await stage.call('message/list', { runId: run.runId }),
    ];
    checkEqual(
      'the run and its prompt',
      [state, attention?.kind, messages[0]?.deliveryState],
      ['starting', 'dialog', 'recorded'],
    );
    checkEqual('model requests', await stage.world.witness('requests', () => stage.world.requests.length), 0);
    return `${detail}, and nothing answered it`;
  },
};
