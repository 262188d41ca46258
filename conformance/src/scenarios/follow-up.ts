import type { Stage } from '../stage/stage.js';
import { checkEqual, checkRefused, isUnknownScreen } from '../stage/verdicts.js';
import type { Scenario } from './scenario.js';

export const followUp: Scenario = {
  name: 'follow_up',
  revision: 1,
  downgrades: { steering: 'none' },
  suitsRealModel: true,
  async run(stage: Stage): Promise<string> {
    stage.play(({ prompt }) => ({ text: prompt.trim().split(' ').at(-1) }));
    const run = await stage.start('Reply with only the word OTTER');
    await run.answer('OTTER');
    if (stage.capabilities.steering === 'none') return checkRefused('a follow-up', run.send('Go on'));
    // The second is sent at once, so it has to wait its turn.
    const [first, second] = [
      await run.send('Reply with only the word BADGER'),
      await run.send('Reply with only the word FERRET'),
    ];
    const turns = [(await run.answer('BADGER', first)).turn, (await run.answer('FERRET', second)).turn];
    checkEqual('the turns of its follow-ups', turns, [2, 3]);
    checkEqual('its turns', await run.finish(), ['normal', 'normal', 'normal']);
    const calls = (await run.payloads('runAttentionEvent')).filter(
      ({ attention }) => attention && !isUnknownScreen(attention),
    );
    if (!stage.hasRealModel) checkEqual('calls for a person', calls, []);
    return 'two follow-ups, sent together, were answered in order, a turn each';
  },
};
