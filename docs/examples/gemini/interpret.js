// @ts-check
// Turns the transcript into turns.
//
// No line marks a normal end. But a reply is written only once its stream is over, and if it calls tools, it is written
// again with them in the same synchronous run. So silence means something in one place only: after a reply with text
// and no calls. A slow model, a retry, a running tool and an open dialog are all silent elsewhere, and end nothing.
/** @import { Evidence, Interpretation, LaunchRequest, Observation } from 'crewd/plugin' */
/** @import { Line, Message, Metadata, ToolCall } from './transcript.js' */
import { endingOf, isMessage, locate, promptOf, usageOf } from './transcript.js';

/** Lines of one synchronous run come about 1 ms apart. The rest is for a vendor that is starved between them. */
export const QUIET_MS = 1500;

/** How long a transcript with no prompt may be silent before it is looked for again. */
export const SEARCH_MS = 5000;

/**
 * It is stored unredacted, so it holds ids and times, never text.
 *
 * @typedef {object} State
 * @property {number} launchedAt
 * @property {string} sessionId
 * @property {{ path: string, matching: string }} location
 * @property {number} searches How often the transcript has been asked for. Each time has its own tag.
 * @property {boolean} hasPrompt Whether the transcript holds a prompt, and so will keep its name.
 * @property {boolean} ready
 * @property {'search' | 'copying' | 'answered' | null} pending What silence would settle.
 * @property {number} silentSince
 * @property {string | null} replyId The last reply whose text was reported.
 * @property {boolean} endedOnReply Whether that reply was taken for the end of its turn.
 * @property {string[]} openCalls
 */

/**
 * @param {LaunchRequest} request
 * @returns {State}
 */
export function initialState(request) {
  const sessionId = request.resumeSessionId ?? request.freshId;
  return {
    launchedAt: request.at,
    sessionId,
    location: locate(request, sessionId),
    searches: 0,
    hasPrompt: request.resumeSessionId !== null,
    ready: false,
    pending: null,
    silentSince: request.at,
    replyId: null,
    endedOnReply: false,
    openCalls: [],
  };
}

/**
 * @param {State} state
 * @param {Evidence} evidence
 * @returns {Interpretation<State>}
 */
export function interpret(state, evidence) {
  /** @type {Observation[]} */
  let observations = [];
  if (evidence.kind === 'wake') observations = onWake(state, evidence.at);
  if (evidence.kind === 'entry' && evidence.tag === `chat-${state.searches}`) {
    observations = onLine(state, evidence.entry ?? {});
    // Counted from the reading of the last line, not its timestamp, so a daemon that is behind waits just as long.
    state.silentSince = evidence.at;
  }
  // Each result replaces the request for a wake, so it must be repeated.
  return state.pending ? { state, observations, wakeAt: dueAt(state) } : { state, observations };
}

/**
 * @param {State} state
 * @returns {number} When the silence will have lasted long enough.
 */
function dueAt({ pending, silentSince }) {
  return silentSince + (pending === 'search' ? SEARCH_MS : QUIET_MS);
}

/**
 * @param {State} state
 * @param {number} at
 * @returns {Observation[]}
 */
function onWake(state, at) {
  if (state.searches === 0) return search(state, at);
  // A wake may come unasked.
  if (at < dueAt(state)) return [];
  if (state.pending === 'search') return search(state, at);
  if (state.pending === 'answered') return endIfAnswered(state);
  if (state.pending !== 'copying') return [];
  // A resume that changes nothing in the history writes no `lastUpdated`.
  endCopying(state);
  return becomeReady(state);
}

/**
 * Once its trust dialog is answered it restarts, and replaces its empty transcript by one named for the new minute.
 * Nothing tells of that, so the search is repeated until a prompt is seen. Lines before one are harmless to read twice.
 *
 * @param {State} state
 * @param {number} at
 * @returns {Observation[]}
 */
function search(state, at) {
  /** @type {Observation[]} */
  const unfollow = state.searches > 0 ? [{ type: 'unfollow', tag: `chat-${state.searches}` }] : [];
  state.searches += 1;
  state.silentSince = at;
  return [...unfollow, { type: 'follow', ...state.location, tag: `chat-${state.searches}`, format: 'transcript' }];
}

/**
 * @param {State} state
 * @param {Line} line
 * @returns {Observation[]}
 */
function onLine(state, line) {
  if (line.$set || line.sessionId) return onMetadata(state, line.$set ?? line);
  if (line.$patch || line.$rewindTo) return [];
  if (!isMessage(line)) return [{ type: 'unreadable', detail: 'a transcript line is of an unknown shape' }];
  if (state.pending === 'copying' || Date.parse(line.timestamp) < state.launchedAt) return [];
  if (line.type === 'gemini') return onReply(state, line);
  if (line.type === 'user') return onUserMessage(state, line);
  const ending = endingOf(line);
  if (!ending) return [];
  if (state.pending === 'answered') state.pending = null;
  return [ending];
}

/**
 * @param {State} state
 * @param {Message} message
 * @returns {Observation[]}
 */
function onUserMessage(state, message) {
  const text = promptOf(message);
  if (text === null) return [];
  // A queued prompt is taken as soon as the turn before it is over.
  const ended = endIfAnswered(state);
  state.hasPrompt = true;
  state.pending = null;
  return [...ended, { type: 'promptReceived', text }];
}

/**
 * To start, resume or compress a chat, it writes the session's id, copies in the workspace's description or the history
 * as new messages, and then sets `lastUpdated`. Only their place tells those copies from prompts.
 *
 * @param {State} state
 * @param {Metadata} metadata
 * @returns {Observation[]}
 */
function onMetadata(state, { sessionId, lastUpdated }) {
  if (sessionId) {
    const ended = endIfAnswered(state);
    state.pending = 'copying';
    return ended;
  }
  if (!lastUpdated) return [];
  if (state.pending === 'copying') endCopying(state);
  return Date.parse(lastUpdated) < state.launchedAt ? [] : becomeReady(state);
}

/**
 * @param {State} state
 * @param {Message} message
 * @returns {Observation[]}
 */
function onReply(state, message) {
  const { id, content, toolCalls = [] } = message;
  const observations = usageOf(message);
  if (toolCalls.length > 0) {
    // A cancelled call can be written late, and says nothing of a newer reply.
    if (id === state.replyId) {
      // It was frozen between its two writes for longer than `QUIET_MS`. Do not let it work on unseen.
      if (state.endedOnReply) observations.unshift({ type: 'turnStarted' });
      state.endedOnReply = false;
      state.pending = null;
    }
    return [...observations, ...toolCalls.flatMap((call) => onToolCall(state, call))];
  }
  if (typeof content !== 'string' || id === state.replyId) return observations;
  state.replyId = id;
  state.endedOnReply = false;
  // It never stops on an empty reply: calls follow, or it asks the model again.
  state.pending = content ? 'answered' : null;
  return content ? [...observations, { type: 'text', text: content }] : observations;
}

/**
 * @param {State} state
 * @param {ToolCall} call
 * @returns {Observation[]}
 */
function onToolCall(state, { id, name, args, status, resultDisplay }) {
  const isOpen = state.openCalls.includes(id);
  if (!['success', 'error', 'cancelled'].includes(status)) {
    if (isOpen) return [];
    state.openCalls.push(id);
    return [{ type: 'toolStarted', callId: id, name, detail: JSON.stringify(args ?? {}) }];
  }
  if (!isOpen) return [];
  state.openCalls = state.openCalls.filter((open) => open !== id);
  const detail = typeof resultDisplay === 'string' ? resultDisplay : status;
  return [{ type: 'toolEnded', callId: id, ok: status === 'success', detail }];
}

/**
 * @param {State} state
 * @returns {Observation[]}
 */
function endIfAnswered(state) {
  if (state.pending !== 'answered') return [];
  state.pending = null;
  state.endedOnReply = true;
  return [{ type: 'turnEnded', outcome: 'normal' }];
}

/** @param {State} state */
function endCopying(state) {
  state.pending = state.hasPrompt ? null : 'search';
}

/**
 * The composer is drawn before it can take a prompt, so only a write to the transcript shows that it is ready.
 *
 * @param {State} state
 * @returns {Observation[]}
 */
function becomeReady(state) {
  if (state.ready) return [];
  state.ready = true;
  return [{ type: 'session', sessionId: state.sessionId }, { type: 'ready' }];
}
