import assert from 'node:assert/strict';
import { findProblem } from '@crewd/protocol/validate';
import { HOST_API } from '../../dist/core/plugins/host-api.js';

/** A launch request for a user with no settings. */
export function requestOf(changes) {
  return {
    at: 0,
    workspace: '/workspace',
    repository: '/repo',
    directory: '/launch',
    hookCommand: '/launch/hook',
    bridgeSocket: '/launch/bridge',
    bridgeHelper: '/launch/bridge.mjs',
    httpSocket: '/launch/http',
    workerTools: null,
    freshId: 'fresh-id',
    resumeSessionId: null,
    model: null,
    permissionMode: 'default',
    delivery: 'auto',
    options: {},
    extraArgs: [],
    env: { HOME: '/home/user' },
    settings: {},
    ...changes,
  };
}

/**
 * Feeds evidence to an adapter as the host does: state goes through JSON, and each answer is checked. `stored` is a
 * state to go on from, as an earlier version left it.
 */
export function interpreterOf(plugin, request, stored) {
  const adapter = plugin(HOST_API);
  let calls = 0;
  const feed = (evidence) => {
    const result = adapter.interpret(JSON.parse(JSON.stringify(feed.state)), evidence);
    assert.equal(findProblem('Interpretation', result), undefined);
    ({ state: feed.state, wakeAt: feed.wakeAt } = result);
    return JSON.parse(JSON.stringify(result.observations));
  };
  return Object.assign(feed, {
    adapter,
    state: stored ?? adapter.initialState(requestOf(request)),
    hook: (name, payload, at = 0) => feed({ kind: 'hook', name, payload, callId: `call-${++calls}`, at }),
    bridge: (message, at = 0) => feed({ kind: 'bridge', message, at }),
    entry: (tag, entry, at = 0) => feed({ kind: 'entry', tag, entry, at }),
    wake: (at = feed.wakeAt) => feed({ kind: 'wake', at }),
  });
}
