import { messageOf } from '@crewd/protocol';
import { CANDIDATE, LONE_CANDIDATE } from '../stage/venue.js';
import { DELEGATE, delegation } from './delegation.js';
import type { Stage } from '../stage/stage.js';
import { check, checkEqual, checkRefused } from '../stage/verdicts.js';
import { NEVER } from './scenario.js';
import type { Scenario } from './scenario.js';

export const managedNestingRejection: Scenario = {
  name: 'managed_nesting_rejection',
  revision: 1,
  downgrades: { nested: 'none' },
  async run(stage: Stage): Promise<string> {
    if (stage.capabilities.nested === 'none')
      return checkRefused('a rule on subagents', stage.start(DELEGATE, { adapter: LONE_CANDIDATE }));
    stage.play(delegation(stage, NEVER));
    const run = await stage.start(DELEGATE, { adapter: LONE_CANDIDATE });
    const { taskId, workerId: parentWorkerId } = await run.until(
      'the run to be cancelled',
      (now) => now.state === 'cancelled' && now,
    );
    checkEqual(
      'its violations',
      (await run.payloads('policyViolationRecorded')).map(({ action }) => action),
      ['cancel'],
    );

    const { profileId } = await stage.call('profile/register', { adapter: CANDIDATE });
    const { workerId } = await stage.call('worker/create', { profileId, parentWorkerId });
    const refusal = await stage
      .call('run/submit', { taskId, workerId, callerEnv: stage.world.env })
      .then(() => 'it was admitted', messageOf);
    check(refusal.includes('unexpected child worker'), `an unaccepted child worker was not refused: ${refusal}`);
    return 'a forbidden subagent cancelled its run, and an unaccepted child worker was refused';
  },
};
