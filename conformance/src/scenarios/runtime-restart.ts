import type { Stage } from '../stage/stage.js';
import { checkCounted, checkEqual, checkRefused } from '../stage/verdicts.js';
import type { Scenario } from './scenario.js';

export const runtimeRestart: Scenario = {
  name: 'runtime_restart',
  revision: 1,
  downgrades: { durability: 'runtimeScoped' },
  suitsRealModel: true,
  endsDaemon: true,
  async run(stage: Stage): Promise<string> {
    stage.play(({ prompts }) => ({
      text: prompts.length === 1 ? 'OK' : (/[A-Z]{5,}/.exec(prompts[0]!)?.[0] ?? 'I forget'),
    }));
    const run = await stage.start('Remember the word PELICAN, and reply with only OK.');
    const before = await run.answer('OK');
    await stage.venue.endDaemon('stop');
    const question = 'Which word were you to remember?';
    if (stage.capabilities.durability === 'runtimeScoped')
      return checkRefused('a message after a stop', run.send(question));
    const after = await run.ask(question, 'PELICAN');
    checkEqual('its turns', await run.finish(), ['normal', 'normal']);
    if (!stage.hasRealModel && before.usage.outputTokens !== null) {
      checkCounted(after.usage.outputTokens, 2 * before.usage.outputTokens);
    }
    return 'after a stop and a start of the daemon, the run went on with its context, and counted nothing twice';
  },
};
