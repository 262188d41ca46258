import assert from 'node:assert/strict';
import { findProblem } from '@crewd/protocol/validate';
import { HOST_API } from '../../dist/plugins/host-api.js';

/** Feeds evidence to an adapter as the host does: state goes through JSON, and each answer is checked. */
export function interpreterOf(plugin, request) {
  const adapter = plugin(HOST_API);
  let state = adapter.initialState({ env: {}, options: {}, resumeSessionId: null, ...request });
  let calls = 0;
  const feed = (evidence) => {
    const result = adapter.interpret(JSON.parse(JSON.stringify(state)), evidence);
    assert.equal(findProblem('Interpretation', result), undefined);
    ({ state, wakeAt: feed.wakeAt } = result);
    return JSON.parse(JSON.stringify(result.observations));
  };
  return Object.assign(feed, {
    hook: (name, payload, at = 0) => feed({ kind: 'hook', name, payload, callId: `call-${++calls}`, at }),
    entry: (tag, entry, at = 0) => feed({ kind: 'entry', tag, entry, at }),
    wake: (at = feed.wakeAt) => feed({ kind: 'wake', at }),
  });
}
