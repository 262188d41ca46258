import type { Stage } from '../stage/stage.js';
import { check, checkEqual, checkRefused } from '../stage/verdicts.js';
import { NEVER } from './scenario.js';
import type { Scenario } from './scenario.js';

export const steer: Scenario = {
  name: 'steer',
  revision: 1,
  downgrades: { steering: 'queued' },
  async run(stage: Stage): Promise<string> {
    stage.play({ 'Do this instead': { text: 'Steered.' }, 'Think forever': { after: NEVER } });
    const run = await stage.start('Think forever\nand\never');
    await run.until('it to work', ({ state }) => state === 'working');
    if (stage.capabilities.steering !== 'activeTurn')
      return checkRefused('a steer', run.send('Do this instead', 'steer'));
    await stage.asked('Think forever');
    await run.answer('Steered', await run.send('Do this instead', 'steer'));
    const isAlone = await stage.world.witness(
      'alone',
      () => !stage.world.requests.at(-1)!.prompt.includes('Think forever'),
    );
    check(isAlone, 'the new prompt was glued to the old one');
    checkEqual('its turns', await run.finish(), ['interrupted', 'normal']);
    return 'a turn with no output yet was replaced';
  },
};
