import assert from 'node:assert/strict';
import codex from '@crewd/adapter-codex';
import { findProblem } from '@crewd/protocol/validate';
import { HOST_API } from '../../../host/dist/core/plugins/host-api.js';

export const adapter = codex(HOST_API);
export const USER_CONFIG = '/home/.codex/config.toml';

export function requestWith(changes = {}) {
  return {
    at: 1000,
    workspace: '/repo',
    repository: '/repo',
    directory: '/launch',
    hookCommand: '/launch/hook',
    bridgeSocket: '/launch/bridge',
    bridgeHelper: '/bridge.mjs',
    workerTools: null,
    resumeSessionId: null,
    model: null,
    permissionMode: 'default',
    delivery: 'auto',
    extraArgs: [],
    env: { HOME: '/home' },
    settings: {},
    options: {},
    ...changes,
  };
}

/** Feeds evidence to the adapter as the host does, from any stored state, and keeps the latest in `state`. */
export function workerIn(state) {
  const worker = {
    state,
    feed(evidence) {
      const result = JSON.parse(
        JSON.stringify(adapter.interpret(structuredClone(worker.state), { at: 0, ...evidence })),
      );
      assert.equal(findProblem('Interpretation', result), undefined);
      Object.assign(worker, { state: result.state, wakeAt: result.wakeAt });
      return result.observations;
    },
    hook: (name, payload) => worker.feed({ kind: 'hook', name, payload, callId: 'hook-1' }),
    event: (payload, tag = 'main:s') =>
      worker.feed({
        kind: 'entry',
        tag,
        entry: { timestamp: new Date(2000).toISOString(), type: 'event_msg', payload },
      }),
    /** How it reads a screen whose cursor is in an empty composer, in the last row. */
    reads(rows, title = 'Ready') {
      const cursor = { row: rows.length - 1, column: 2, visible: true };
      return adapter.readScreen({ rows, brightRows: rows, cursor, columns: 120, title }, worker.state).shows;
    },
  };
  return worker;
}
