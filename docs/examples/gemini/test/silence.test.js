// The timings and orders that no conformance scenario brings about.
/** @import { Observation } from 'crewd/plugin' */
import assert from 'node:assert/strict';
import { QUIET_MS, SEARCH_MS, initialState, interpret } from '../interpret.js';

const LAUNCH = Date.parse('2026-01-01T00:00:00Z');
const [OLD, NOW] = [new Date(LAUNCH - 1).toISOString(), new Date(LAUNCH + 1).toISOString()];
const LONG = 100 * QUIET_MS;

const PROMPT = { id: 'p', timestamp: NOW, type: 'user', content: [{ text: 'Do it' }] };
const REPLY = { id: 'r', timestamp: NOW, type: 'gemini', content: 'Done' };
const CALL = { ...REPLY, toolCalls: [{ id: 'c', name: 'glob', status: 'scheduled' }] };
const REOPEN = { $set: { sessionId: 's' } };
const UPDATED = { $set: { lastUpdated: NOW } };

/**
 * @param {(object | number)[]} steps A line, or that many milliseconds of silence and then a wake.
 * @returns {string} What was observed of readiness, turns and abandoned files.
 */
function play(...steps) {
  const request = { at: LAUNCH, freshId: 's', resumeSessionId: null, workspace: '/repo', env: { HOME: '/home' } };
  const state = initialState(request);
  let at = LAUNCH;
  /** @type {Observation[]} */
  const seen = [];
  for (const step of [0, ...steps]) {
    const tag = `chat-${state.searches}`;
    if (typeof step === 'number') seen.push(...interpret(state, { kind: 'wake', at: (at += step) }).observations);
    else seen.push(...interpret(state, { kind: 'entry', tag, entry: step, at }).observations);
  }
  const names = seen.map((one) => (one.type === 'turnEnded' ? one.outcome : one.type));
  return names.filter((name) => !/^(follow|session|text|tool)/.test(name)).join(' ');
}

/** @type {[title: string, steps: (object | number)[], expected: string][]} */
const CASES = [
  ['an answer ends its turn once', [PROMPT, REPLY, QUIET_MS, REPLY, LONG], 'promptReceived normal'],
  ['a slow model ends nothing', [PROMPT, LONG], 'promptReceived'],
  ['an early wake ends nothing', [PROMPT, REPLY, QUIET_MS - 1], 'promptReceived'],
  ['text before a call ends nothing', [PROMPT, REPLY, QUIET_MS - 1, CALL, LONG], 'promptReceived'],
  ['an empty reply ends nothing', [PROMPT, { ...REPLY, content: '' }, LONG], 'promptReceived'],
  ['a made-up reply ends nothing', [PROMPT, { ...REPLY, content: [{ text: 'Cut off' }] }, LONG], 'promptReceived'],
  ["a server's error ends nothing", [PROMPT, { ...REPLY, type: 'error', content: 'MCP' }, LONG], 'promptReceived'],
  ['a late call starts a turn', [PROMPT, REPLY, LONG, CALL, CALL, LONG], 'promptReceived normal turnStarted'],
  ['a queued prompt ends the turn before it', [PROMPT, REPLY, PROMPT, LONG], 'promptReceived normal promptReceived'],
  [
    'an interrupt is the only end of its turn',
    [PROMPT, REPLY, { ...REPLY, id: 'i', type: 'info', content: 'Request cancelled.' }, LONG],
    'promptReceived interrupted',
  ],
  ['an earlier resume is not readiness', [REOPEN, { $set: { lastUpdated: OLD } }, QUIET_MS], ''],
  ['a resume that writes nothing more is', [REOPEN, QUIET_MS], 'ready'],
  ['compressed history holds no prompts', [PROMPT, REOPEN, PROMPT, UPDATED, LONG], 'promptReceived ready'],
  ['the search goes on until a prompt', [REOPEN, UPDATED, SEARCH_MS, PROMPT, LONG], 'ready unfollow promptReceived'],
];

describe('in a Gemini CLI transcript', () => {
  for (const [title, steps, expected] of CASES) it(title, () => assert.equal(play(...steps), expected));
});
