import type { Stage } from '../stage/stage.js';
import { checkEqual } from '../stage/verdicts.js';
import type { Scenario } from './scenario.js';

export const vendorReconnect: Scenario = {
  name: 'vendor_reconnect',
  revision: 1,
  downgrades: { workerTools: false },
  endsDaemon: true,
  async run(stage: Stage): Promise<string> {
    if (!stage.capabilities.workerTools) return 'not declared, so there is no claim to try';
    const workerTool = stage.scripted('workerTool');
    const restart = stage.gate('the daemon to be back');
    const [before, after] = ['Before', 'After'].map((payload) =>
      workerTool('crew_send', { kind: 'peerMessage', payload }),
    );
    stage.play({ 'Report twice': [{ tool: before }, { tool: after, after: restart.shut }, { text: 'Reported.' }] });
    const run = await stage.start('Report twice');
    await stage.doing(
      'the first call',
      stage.world.meet('the first call', () => stage.world.requests.length === 2),
    );
    const said = async (): Promise<unknown[]> =>
      (await stage.call('message/list', { runId: run.runId })).messages.slice(1).map(({ payload }) => payload);
    await run.until('the first call to land', async () => (await said()).length > 0);
    const { pid } = await run.get();
    await stage.venue.endDaemon('crash');
    checkEqual("its vendor's process after the crash", (await run.get()).pid, pid);
    await restart.open();
    await run.answer('Reported');
    checkEqual('its messages to the leader', await said(), ['Before', 'After']);
    checkEqual('its turns', await run.finish(), ['normal']);
    return 'the same vendor process reached a new daemon in the middle of a turn';
  },
};
