import assert from 'node:assert/strict';
import codex from '@crewd/adapter-codex';
import { interpreterOf } from '../../../host/test/support/interpreter.js';

describe('adapter-codex', () => {
  let feed;
  const event = (payload, tag = 'main:s') =>
    feed.entry(tag, { timestamp: new Date(2000).toISOString(), type: 'event_msg', payload });
  const spawned = {
    type: 'item_completed',
    item: { type: 'CollabAgentToolCall', tool: 'spawn_agent', receiver_thread_ids: ['kid'] },
  };
  beforeEach(() => {
    feed = interpreterOf(codex, { at: 1000 });
    feed.hook('SessionStart', { session_id: 's', transcript_path: '/rollout' });
  });

  it('holds the turn for a subagent whose own hook has not run yet', () => {
    assert.deepEqual(event(spawned), [{ type: 'subagentStarted', id: 'kid' }]);
    assert.equal(event({ type: 'task_complete' })[0].afterSubagents, true);
  });

  it("does not end a forked subagent on its parent's old turns", () => {
    feed.hook('SubagentStart', { session_id: 's', transcript_path: '/kid', agent_id: 'kid', turn_id: 'own' });
    assert.deepEqual(event({ type: 'task_complete', turn_id: 'inherited' }, 'agent:kid'), []);
    assert.deepEqual(event({ type: 'task_complete', turn_id: 'own' }, 'agent:kid'), [
      { type: 'subagentEnded', id: 'kid' },
    ]);
  });

  it('says so when the rollout has another shape', () => {
    assert.equal(feed.entry('main:s', { when: 1, what: 'task_complete' })[0].type, 'unreadable');
  });
});
