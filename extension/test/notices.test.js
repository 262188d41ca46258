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
});
