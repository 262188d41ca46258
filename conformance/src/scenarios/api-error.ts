import type { Stage } from '../stage/stage.js';
import { check, checkEqual, isUnknownScreen } from '../stage/verdicts.js';
import type { Scenario } from './scenario.js';

export const apiError: Scenario = {
  name: 'api_error',
  revision: 1,
  async run(stage: Stage): Promise<string> {
    stage.play({
      'Run dry': { failure: 'quota' },
      'Be refused': { failure: 'badRequest' },
      'Explain limits': { text: 'API Error: 429. You exceeded your quota; the rate limit resets soon.' },
    });
    await stage.converse(['Be refused', 'Explain limits'], ({ outcome, attention }, index) => {
      const expected = index === 0 ? 'apiError' : 'normal';
      checkEqual('the outcome and the attention', [outcome, attention?.kind ?? 'normal'], [expected, expected]);
    });
    // Some vendors ask their user what to do about a quota, and end the turn only afterwards.
    const run = await stage.start('Run dry');
    const { kind, detail } = await run.until(
      'a quota to be reported',
      ({ attention }) => !isUnknownScreen(attention) && attention,
    );
    check(kind === 'quota' || kind === 'dialog', `a quota error was reported as ${kind}: ${detail}`);
    return `an API error, an answer about rate limits and a quota${kind === 'dialog' ? ' (a dialog)' : ''} are told apart`;
  },
};
