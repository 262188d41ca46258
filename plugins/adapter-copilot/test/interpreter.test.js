import assert from 'node:assert/strict';
import copilot from '@crewd/adapter-copilot';
import { interpreterOf } from '../../../host/test/support/interpreter.js';

describe('adapter-copilot', () => {
  let feed;
  const entry = (type, data, agentId) =>
    feed.entry('s', { type, id: 'e', timestamp: new Date(2000).toISOString(), data, agentId });
  const stop = (agentId) => entry('hook.start', { hookType: 'agentStop' }, agentId);
  beforeEach(() => {
    feed = interpreterOf(copilot, { at: 1000, workspace: '/w', env: { HOME: '/h', COPILOT_HOME: '/elsewhere' } });
  });

  it('finds its transcript under COPILOT_HOME', () => {
    assert.equal(feed.hook('sessionStart', { sessionId: 's' })[1].path, '/elsewhere/session-state/s/events.jsonl');
  });

  it('waits to be woken for a background subagent that ended just before the main agent did', () => {
    entry('subagent.started', { executionMode: 'background' }, 'kid');
    assert.deepEqual(stop('kid'), []);
    entry('subagent.completed', {}, 'kid');
    assert.equal(stop()[0].afterSubagents, true);
    entry('system.notification', { kind: { agentId: 'kid' } });
    assert.equal(stop()[0].afterSubagents, false);
  });

  it('asks nobody about a request that a hook of the user has settled', () => {
    assert.deepEqual(entry('permission.requested', { requestId: 'r', resolvedByHook: true }), []);
  });
});
