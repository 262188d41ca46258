import type { Evidence, HostApi, Interpretation, Observation } from '@crewd/protocol/plugin';
import { readReport } from './channel.js';
import { fallBack, helloDueAt, isPasting } from './delivery.js';
import { readHook } from './hooks.js';
import type { Report } from './module/messages.js';
import { closeAsks, endTurn } from './state.js';
import type { State } from './state.js';
import { readEntry, refuse } from './transcript.js';

/** The transcript is flushed about 100 ms behind the status file. */
const FLUSH_MS = 800;
/** After a Stop hook the turn's last entries are certain to come, however loaded the machine is. */
const LATE_FLUSH_MS = 15_000;
/** An idle Claude Code tells its main agent of a subagent's end at once, unless a person stopped that subagent. */
const ANNOUNCEMENT_MS = 3_000;

/**
 * When a turn counts as over although the transcript has not said so. An Esc before any output leaves no entry and
 * fires no hook; only the status file shows it.
 */
function quietEndAt(state: State): number | undefined {
  const { turn, idleSince, stoppedAt, agents, hasWorkflow } = state;
  if (!turn || idleSince === null || idleSince <= turn.startedAt) return undefined;
  if (Object.keys(agents).length > 0 || hasWorkflow) return undefined;
  if (!isPasting(state)) return turn.hasAnswer ? idleSince + ANNOUNCEMENT_MS : undefined;
  return idleSince + (stoppedAt >= turn.startedAt && !turn.hasAnswer ? LATE_FLUSH_MS : FLUSH_MS);
}

function endQuietly(state: State, at: number): Observation[] {
  const { turn, stoppedAt } = state;
  if (!turn || at < (quietEndAt(state) ?? Infinity)) return [];
  if (isPasting(state) && stoppedAt < turn.startedAt)
    return endTurn(state, at, { outcome: 'interrupted', promptRestored: !turn.hasOutput });
  if (turn.hasAnswer) return endTurn(state, at, { outcome: 'normal' });
  const detail = 'Claude Code stopped, but its transcript holds no answer that Crew can read';
  return [{ type: 'unreadable', detail }, ...endTurn(state, at, { outcome: 'apiError', detail })];
}

/** When a pasted prompt counts as refused although the transcript has not said so: its hooks are over, and no turn began. */
function quietRefusalAt({ submittedAt, idleSince, turn }: State): number | undefined {
  return submittedAt && !turn && idleSince !== null && idleSince >= submittedAt ? idleSince + LATE_FLUSH_MS : undefined;
}

function wake(state: State, at: number): Observation[] {
  if (at >= (helloDueAt(state) ?? Infinity))
    return fallBack(
      state,
      "Crew's hooks module did not load; Claude Code may be too old, or a policy may forbid it",
      at,
    );
  if (at >= (quietRefusalAt(state) ?? Infinity)) return refuse(state, 'it gave no reason; its screen may show one');
  return endQuietly(state, at);
}

function observe(host: HostApi, state: State, evidence: Evidence): Observation[] {
  switch (evidence.kind) {
    case 'hook':
      return readHook(host, state, evidence);
    case 'hookHangUp':
      return closeAsks(state, ({ callId }) => callId === evidence.callId);
    case 'wake':
      return wake(state, evidence.at);
    case 'bridge':
      return readReport(host, state, (evidence.message ?? {}) as Report, evidence.at);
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
  const observations = observe(host, state, evidence);
  return { observations, state, wakeAt: helloDueAt(state) ?? quietRefusalAt(state) ?? quietEndAt(state) };
}
