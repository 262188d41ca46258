import type { Evidence, HostApi, Interpretation, Observation } from '@crewd/protocol/plugin';
import { readHook } from './hooks.js';
import { closeAsks, endTurn } from './state.js';
import type { State } from './state.js';
import { readEntry } from './transcript.js';

/** The transcript is flushed about 100 ms behind the status file. */
const FLUSH_MS = 800;
/** After a Stop hook the turn's last entries are certain to come, however loaded the machine is. */
const LATE_FLUSH_MS = 15_000;

/**
 * When a turn counts as over although the transcript has not said so. An Esc before any output leaves no entry and
 * fires no hook; only the status file shows it.
 */
function quietEndAt({ turn, idleSince, stoppedAt, agents }: State): number | undefined {
  if (!turn || idleSince === null || idleSince <= turn.startedAt || Object.keys(agents).length > 0) return undefined;
  return idleSince + (stoppedAt >= turn.startedAt && !turn.hasAnswer ? LATE_FLUSH_MS : FLUSH_MS);
}

function endQuietly(state: State, at: number): Observation[] {
  const { turn, stoppedAt } = state;
  if (!turn || at < (quietEndAt(state) ?? Infinity)) return [];
  if (stoppedAt < turn.startedAt)
    return endTurn(state, at, { outcome: 'interrupted', promptRestored: !turn.hasOutput });
  if (turn.hasAnswer) return endTurn(state, at, { outcome: 'normal' });
  const detail = 'Claude Code stopped, but its transcript holds no answer that Crew can read';
  return [{ type: 'unreadable', detail }, ...endTurn(state, at, { outcome: 'apiError', detail })];
}

function observe(host: HostApi, state: State, evidence: Evidence): Observation[] {
  switch (evidence.kind) {
    case 'hook':
      return readHook(host, state, evidence);
    case 'hookHangUp':
      return closeAsks(state, ({ callId }) => callId === evidence.callId);
    case 'wake':
      return endQuietly(state, evidence.at);
    case 'entry': {
      if (evidence.tag !== 'status') return readEntry(host, state, evidence.entry ?? {}, evidence.tag, evidence.at);
      const { status, statusUpdatedAt } = (evidence.entry ?? {}) as { status?: string; statusUpdatedAt?: number };
      state.idleSince = status === 'idle' ? (statusUpdatedAt ?? null) : null;
      return [];
    }
    default:
      return [];
  }
}

export function interpret(host: HostApi, state: State, evidence: Evidence): Interpretation<State> {
  return { observations: observe(host, state, evidence), state, wakeAt: quietEndAt(state) };
}
