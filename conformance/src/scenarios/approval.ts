import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Decision } from '@crewd/protocol';
import type { Stage } from '../stage/stage.js';
import { check, checkEqual, checkRefused } from '../stage/verdicts.js';
import type { Scenario } from './scenario.js';

export const approval: Scenario = {
  name: 'approval',
  revision: 1,
  downgrades: { approvals: 'none' },
  async run(stage: Stage): Promise<string> {
    const { approvals } = stage.capabilities;
    if (approvals === 'none') return 'not declared, so there is no claim to try';
    const shell = stage.scripted('shell');
    stage.play({
      'Make two': [{ tool: shell('touch granted') }, { tool: shell('touch refused') }, { text: 'Made one.' }],
    });
    const run = await stage.start('Make two files');
    const exists = (file: string, when: string): Promise<boolean> =>
      stage.world.witness(`${file} ${when}`, () => existsSync(join(stage.venue.site.repository, file)));
    const decide = async (file: string, decision: Decision): Promise<unknown> => {
      const approvalId = await run.until(
        `a request to touch ${file}`,
        ({ attention }) => attention?.detail.includes(file) && attention.approvalId,
      );
      check(!(await exists(file, 'before')), 'a command ran before it was approved');
      return stage.call('approval/decide', { approvalId, decision, reason: 'Not on my watch' });
    };
    if (approvals === 'observable')
      return checkRefused('a decision; the request is reported', decide('granted', 'approve'));
    await decide('granted', 'approve');
    await decide('refused', 'deny');
    await run.answer('Made one');
    checkEqual(
      'the approved and the denied command ran',
      [await exists('granted', 'after'), await exists('refused', 'after')],
      [true, false],
    );
    return 'an approved command ran, and a denied one did not';
  },
};
