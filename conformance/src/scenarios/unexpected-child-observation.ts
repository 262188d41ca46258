import { DELEGATE, delegation, SMALL_JOB, USAGE } from './delegation.js';
import type { Stage } from '../stage/stage.js';
import { LONE_CANDIDATE } from '../stage/venue.js';
import { checkCounted, checkEqual, checkRefused } from '../stage/verdicts.js';
import type { Scenario } from './scenario.js';

/** Time for a parent that goes on beside its subagent to reply, and for the host to mistake that for the end. */
const PARENT_MS = 3_000;

export const unexpectedChildObservation: Scenario = {
  name: 'unexpected_child_observation',
  revision: 1,
  downgrades: { nested: 'none' },
  async run(stage: Stage): Promise<string> {
    if (stage.capabilities.nested === 'none')
      return checkRefused('a rule on subagents', stage.start(DELEGATE, { adapter: LONE_CANDIDATE }));
    const child = stage.gate('the subagent to be let go');
    stage.play(delegation(stage, child.shut));
    stage.world.note(SMALL_JOB);
    const run = await stage.start(DELEGATE);
    await run.until('the subagent to be reported', ({ flags }) => flags.childrenActive);
    await stage.linger("the parent's own reply", PARENT_MS);
    checkEqual('its state while the subagent works', (await run.get()).state, 'working');
    await child.open();
    const { usage } = await run.answer('Parent here');
    const requests = await stage.world.witness('requests', () => stage.world.requests.length);
    checkEqual('its turns', await run.finish(), ['normal']);
    checkEqual('subagents reported', (await run.payloads('adapterNestedWorkerEvent')).length, 1);
    if (stage.capabilities.usage === 'perTurn') checkCounted(usage.outputTokens, requests * USAGE.outputTokens);
    return 'a subagent was reported and counted, and its parent settled only afterwards';
  },
};
