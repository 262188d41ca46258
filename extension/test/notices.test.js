import assert from 'node:assert/strict';
import { RunBoard } from '@crewd/protocol';
import { sandbox } from '../../host/test/support/sandbox.js';
import { Notices } from '../dist/notices.js';

describe("a leader's notices", () => {
  it('tell of a message that its wait did not return, and of nothing twice after a replay', async () => {
    const box = await sandbox();
    box.useStandIn();
    const runId = await box.startStandIn([
      { tool: ['crew_send', { kind: 'peerMessage', payload: 'Half way' }] },
      { say: 'Done.' },
    ]);
    const { sequence } = await box.call('run/wait', { runId });
    const [events, board] = [await box.events(), new RunBoard()];
    for (const envelope of events) board.apply(envelope);
    const notices = new Notices([...board.owners.values()][0], 0);
    const replay = () => {
      for (const envelope of events) notices.note(envelope, board);
      return notices.take(board, events.at(-1).sequence);
    };
    notices.markSeen(runId, sequence);
    assert.match(replay(), /is waitingUser: message [\w-]+$/);
    assert.equal(replay(), undefined);
  });

  it("tell of a plan's end, and not of each of its runs", async () => {
    const box = await sandbox();
    box.useStandIn();
    const leader = await box.connect({ role: 'leader', instanceId: 'leader' });
    const tasks = [{ id: 'a', adapter: 'standIn', prompt: '[{"run":"touch a"}]' }];
    await leader.call('plan/submit', { name: 'units', tasks, callerEnv: box.env });
    await leader.call('plan/wait', { name: 'units' });
    const [notices, board] = [new Notices('leader', 0), new RunBoard()];
    for (const envelope of await box.events()) {
      board.apply(envelope);
      notices.note(envelope, board);
    }
    assert.match(notices.take(board, 0), /^Crew has news.*\n- plan units is done: .*$/);
  });
});
