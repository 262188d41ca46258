import type { Stage } from '../stage/stage.js';
import { checkEqual } from '../stage/verdicts.js';
import type { Scenario } from './scenario.js';

export const workerTools: Scenario = {
  name: 'worker_tools',
  revision: 1,
  downgrades: { workerTools: false },
  async run(stage: Stage): Promise<string> {
    if (!stage.capabilities.workerTools) return 'not declared, so there is no claim to try';
    const call = stage.scripted('workerTool')('crew_send', { kind: 'peerMessage', payload: 'Half way there' });
    stage.play({ 'Report in': [{ tool: call }, { text: 'Reported.' }] });
    const run = await stage.start('Report in');
    await run.answer('Reported');
    const { messages } = await stage.call('message/list', { runId: run.runId });
    checkEqual(
      'its messages to the leader',
      messages.filter(({ direction }) => direction === 'toLeader').map(({ payload }) => payload),
      ['Half way there'],
    );
    return 'a call of crew_send needed no approval, and landed in the journal';
  },
};
