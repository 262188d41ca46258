import type { Evidence, HookCall, Interpretation, Observation } from '@crewd/protocol/plugin';
import { readReport } from './channel.js';
import type { HookPayload } from './hooks.js';
import { findRollout, readEntry } from './rollout.js';
import { HOOK_REASON } from './screen.js';
import type { State } from './state.js';
import { closeAsks, NOT_TAKEN } from './turns.js';
import type { Report } from './wire.js';

function readHook(state: State, { name, payload, callId, at }: HookCall & { at: number }): Observation[] {
  const hook = (payload ?? {}) as HookPayload;
  if (name !== 'PermissionRequest') return findRollout(state, name, hook, at);
  state.asks.push({ callId, turnId: hook.turn_id ?? '' });
  const request = { action: hook.tool_name ?? 'a tool', arguments: JSON.stringify(hook.tool_input ?? {}) };
  if (request.action !== 'Bash') return [{ type: 'approvalWanted', key: callId, ...request }];
  // The hook leaves out the directory, the shell and the permissions that the model chose. The app-server has them.
  return [{ type: 'approvalWanted', key: callId, ...request, details: state.channel ? 'onRequest' : 'hidden' }];
}

function wake(state: State, at: number): Observation[] {
  const { pasteReason: reason, drawnAt = Infinity, isRefused } = state;
  delete state.pasteReason;
  if (reason !== undefined) return [{ type: 'delivery', via: 'paste', reason }];
  if (at < drawnAt) return [];
  delete state.drawnAt;
  delete state.isRefused;
  return isRefused ? [{ type: 'promptRefused', detail: NOT_TAKEN, reasonOnScreen: HOOK_REASON }] : [];
}

function observe(state: State, evidence: Evidence): Observation[] {
  switch (evidence.kind) {
    case 'bridge':
      return readReport(state, evidence.message as Report | null);
    case 'hook':
      return readHook(state, evidence);
    case 'hookHangUp':
      return closeAsks(state, ({ callId }) => callId === evidence.callId);
    case 'entry':
      return readEntry(state, evidence.tag, evidence.entry ?? {}, evidence.at);
    case 'wake':
      return wake(state, evidence.at);
    case 'rewound':
      return [];
  }
}

export function interpret(state: State, evidence: Evidence): Interpretation<State> {
  return { observations: observe(state, evidence), state, wakeAt: state.drawnAt };
}
