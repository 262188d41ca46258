import { join } from 'node:path';
import type { Evidence, FileEntry, HookCall, Interpretation, Observation, Wake } from '@crewd/protocol/plugin';
import { endQuietTurn, endTurn, readEvent } from './events.js';
import type { Report, SessionEvent } from './messages.js';
import type { State } from './state.js';

/** A session's first entries are stamped a little before its hook's call arrives. */
const HOOK_LAG_MS = 5_000;
/** The extension says hello before the composer is ready, and a second after `/clear`. This allows for a loaded machine. */
const HELLO_MS = 15_000;

const NEEDS: Record<NonNullable<State['channelNeededFor']>, string> = {
  delivery: 'adapters.copilot.delivery is "channel"',
  defaultPermissionMode: 'only the extension can override its defaultPermissionMode',
};

/** A session's events come from the extension or from the transcript, never both. Once followed, a transcript stays so. */
function follow(state: State, sessionId: string, since: number): Observation {
  state.sessions[sessionId] ??= since;
  const path = join(state.stateDirectory, 'session-state', sessionId, 'events.jsonl');
  return { type: 'follow', path, tag: sessionId, format: 'transcript' };
}

function followFirst(state: State): Observation[] {
  return state.firstSessionId === null ? [] : [follow(state, state.firstSessionId, state.launchedAt)];
}

function readHook(state: State, { name, payload }: HookCall, at: number): Observation[] {
  const { sessionId } = (payload ?? {}) as { sessionId?: string };
  if (name !== 'sessionStart') return [];
  if (!sessionId) return [{ type: 'unreadable', detail: 'sessionStart names no session' }];
  Object.assign(state, { hasHooks: true, hasHadPrompt: true });
  // After `/new` the old session lives on in the background, and the run stays with it.
  state.shownSessionId = state.channel === 'up' && sessionId !== state.live?.sessionId ? sessionId : null;
  if (state.channel === 'up') return [];
  // A person may have switched to a session that has a history of its own.
  const isFirst = sessionId === state.firstSessionId || Object.keys(state.sessions).length === 0;
  return [{ type: 'session', sessionId }, follow(state, sessionId, isFirst ? state.launchedAt : at - HOOK_LAG_MS)];
}

function readEntry(state: State, { tag, entry }: FileEntry, at: number): Observation[] {
  const event: SessionEvent = entry ?? {};
  if (!event.type || !event.timestamp) return [{ type: 'unreadable', detail: 'an entry has no type or timestamp' }];
  const isHistory = Date.parse(event.timestamp) < (state.sessions[tag] ?? 0);
  return isHistory || state.reportedIds.includes(event.id ?? '') ? [] : readEvent(state, event, tag, at);
}

function readLiveEvent(state: State, event: SessionEvent, at: number): Observation[] {
  const { live } = state;
  if (!live) return [];
  const time = Date.parse(event.timestamp ?? '');
  if (time > live.at) [live.at, state.reportedIds] = [time, []];
  if (event.id) state.reportedIds.push(event.id);
  return readEvent(state, event, live.sessionId, at);
}

function readHello(state: State, sessionId: string, at: number): Observation[] {
  const wasOff = state.channel === 'off';
  const live = Object.hasOwn(state.sessions, sessionId) ? null : { sessionId, at };
  Object.assign(state, { channel: 'up', helloDueAt: null, live, shownSessionId: null, hasLostSession: false });
  if (state.channelNeededFor === 'defaultPermissionMode') state.channelNeededFor = null;
  return wasOff ? [{ type: 'delivery', via: 'channel', reason: "Crew's extension has connected" }] : [];
}

/** `/clear` replaces the extension, so prompts wait for the next one. The transcript takes over at once. */
function readClose(state: State, at: number): Observation[] {
  const { live } = state;
  Object.assign(state, { channel: 'awaited', helloDueAt: at + HELLO_MS, live: null });
  return live ? [follow(state, live.sessionId, live.at)] : [];
}

function readReport(state: State, report: Report | null, at: number): Observation[] {
  switch (report?.report) {
    case 'hello':
      return readHello(state, report.sessionId, at);
    case 'event':
      return readLiveEvent(state, report.event, at);
    case 'queued':
      return [{ type: 'promptSubmitted' }];
    case 'failed': {
      const { order, messageId, detail } = report;
      return messageId
        ? [{ type: 'promptRefused', messageId, detail }]
        : [{ type: 'unreadable', detail: `Crew's extension could not ${order}: ${detail}` }];
    }
    case 'closed':
      return readClose(state, at);
    default:
      return [{ type: 'unreadable', detail: "Crew's extension sent a message of an unknown kind" }];
  }
}

function giveUpChannel(state: State, at: number): Observation[] {
  Object.assign(state, { channel: 'off', helloDueAt: null });
  const hadConnected = Object.keys(state.sessions).length > 0;
  const reason = hadConnected
    ? "Crew's extension has stopped"
    : `Crew's extension did not start within ${HELLO_MS / 1000} s`;
  if (state.channelNeededFor) return [{ type: 'unusable', detail: `${NEEDS[state.channelNeededFor]}, but ${reason}` }];
  // A paste goes to the session that the terminal shows.
  const shown = state.shownSessionId === null ? [] : [follow(state, state.shownSessionId, at)];
  return [{ type: 'delivery', via: 'paste', reason }, ...(hadConnected ? shown : followFirst(state))];
}

function readWake(state: State, { isReady }: Wake, at: number): Observation[] {
  if (isReady && state.channel === 'awaited') state.helloDueAt = at + HELLO_MS;
  return [
    // Without waiting for the hook that names it, in case hooks are off.
    ...(isReady && state.channel === 'off' ? followFirst(state) : []),
    ...(at >= (state.helloDueAt ?? Infinity) ? giveUpChannel(state, at) : []),
    ...(at >= (state.quietEnd?.dueAt ?? Infinity) ? endQuietTurn(state) : []),
  ];
}

function observe(state: State, evidence: Evidence): Observation[] {
  switch (evidence.kind) {
    case 'hook':
      return readHook(state, evidence, evidence.at);
    case 'bridge':
      return readReport(state, evidence.message as Report | null, evidence.at);
    case 'entry':
      return readEntry(state, evidence, evidence.at);
    // Esc Esc before any output erases the turn from the file.
    case 'rewound':
      return endTurn(state, { outcome: 'interrupted', promptRestored: true });
    case 'wake':
      return readWake(state, evidence, evidence.at);
    default:
      return [];
  }
}

export function interpret(state: State, evidence: Evidence): Interpretation<State> {
  const { firstReason: reason, channel } = state;
  state.firstReason = null;
  const observations = observe(state, evidence);
  if (reason) observations.unshift({ type: 'delivery', via: channel === 'off' ? 'paste' : 'channel', reason });
  const wakeAt = Math.min(state.helloDueAt ?? Infinity, state.quietEnd?.dueAt ?? Infinity);
  return { state, observations, ...(wakeAt < Infinity && { wakeAt }) };
}
