import assert from 'node:assert/strict';
import copilot from '@crewd/adapter-copilot';
import { interpreterOf } from '../../../host/test/support/interpreter.js';

const types = (observations) => observations.map(({ type }) => type);
const eventOf = (type, data, more) => ({ type, id: type, timestamp: new Date(2000).toISOString(), data, ...more });

describe('adapter-copilot', () => {
  let feed;
  const entry = (type, data, agentId) => feed.entry('s', eventOf(type, data, { agentId }));
  const stop = (output, agentId) => entry('hook.end', { hookType: 'agentStop', output }, agentId);
  const start = (request) => {
    feed = interpreterOf(copilot, { at: 1000, env: { HOME: '/h', COPILOT_HOME: '/elsewhere' }, ...request });
    return feed({ kind: 'wake', at: 1000, isReady: true });
  };

  it('pastes nothing while a slow MCP server hides the permission mode, unless it need not ask', () => {
    const footer = ' ◎ Loading: 1 plugin, 2 skills — still waiting on mcp: slow';
    const rows = [`╻${'▄'.repeat(60)}`, '┃ ', `╹${'▀'.repeat(60)}`, footer];
    const screen = { rows, brightRows: rows, cursor: { row: 1, column: 2, visible: true }, columns: 120, title: '' };
    const readings = ['default', 'max'].map((permissionMode) => {
      start({ permissionMode });
      return feed.adapter.readScreen(screen, feed.state).shows;
    });
    assert.deepEqual(readings, ['other', 'composer']);
  });

  describe('when prompts are pasted', () => {
    beforeEach(() => {
      start();
      entry('user.message', { content: 'hi' });
    });

    it('finds its transcript under COPILOT_HOME', () => {
      assert.equal(feed.hook('sessionStart', { sessionId: 's' })[1].path, '/elsewhere/session-state/s/events.jsonl');
    });

    it('waits to be woken for a background subagent that ended just before the main agent did', () => {
      entry('subagent.started', { executionMode: 'background' }, 'kid');
      assert.deepEqual(stop({}, 'kid'), []);
      entry('subagent.completed', {}, 'kid');
      assert.equal(stop()[0].afterSubagents, true);
      entry('system.notification', { kind: { agentId: 'kid' } });
      entry('assistant.turn_start');
      assert.equal(stop()[0].afterSubagents, false);
    });

    it('asks nobody about a request that a hook of the user has settled', () => {
      assert.deepEqual(entry('permission.requested', { requestId: 'r', resolvedByHook: true }), []);
    });

    it('keeps a turn open while an agentStop hook runs, and after it has blocked', () => {
      entry('assistant.message', { content: 'Early.' });
      entry('assistant.turn_end');
      assert.deepEqual([entry('hook.start', { hookType: 'agentStop' }), feed.wakeAt], [[], undefined]);
      assert.deepEqual(stop({ decision: 'block' }), []);
      entry('assistant.turn_start');
      assert.deepEqual([feed.wakeAt, types(stop())], [undefined, ['turnEnded']]);
    });

    it('ends a turn for which no hook runs, once nothing has followed its answer', () => {
      entry('assistant.message', { content: 'Done.' });
      entry('assistant.turn_end');
      assert.deepEqual([feed.wake(feed.wakeAt - 1), feed.wake()[0].outcome], [[], 'normal']);
    });

    it('does not end a turn between a tool call and the next model call', () => {
      entry('assistant.message', { content: 'Looking.', toolRequests: [{}] });
      entry('assistant.turn_end');
      assert.equal(feed.wakeAt, undefined);
    });

    it("gives the reason of a hook that refuses a prompt, and a rate limit's reset time", () => {
      const [{ resetsAt }] = entry('session.error', { errorType: 'rate_limit', message: 'It will reset in 2 hours.' });
      const output = { decision: 'block', reason: 'Not today' };
      const [refusal] = entry('hook.end', { hookType: 'userPromptSubmitted', output });
      assert.deepEqual([resetsAt, refusal.type], [2000 + 7_200_000, 'promptRefused']);
      assert.match(refusal.detail, /Not today/);
    });
  });

  describe('through its extension', () => {
    const EXTENSIONS_ON = { settings: { '/elsewhere/settings.json': { experimental: true } } };

    it('pastes if no hello comes, or fails if the channel was asked for', () => {
      assert.equal(start(EXTENSIONS_ON)[0].via, 'channel');
      assert.deepEqual(types(feed.wake()), ['delivery', 'follow']);
      start({ delivery: 'channel' });
      assert.deepEqual(types(feed.wake()), ['unusable']);
    });

    it('follows the session that a person began with /new, once it has to paste there', () => {
      start(EXTENSIONS_ON);
      feed.bridge({ report: 'hello', sessionId: 's' }, 1500);
      assert.deepEqual(feed.hook('sessionStart', { sessionId: 'new' }), []);
      feed.bridge({ report: 'closed' });
      assert.equal(feed.wake().at(-1).tag, 'new');
    });

    it('reads no event twice when the transcript takes over', () => {
      start(EXTENSIONS_ON);
      feed.bridge({ report: 'hello', sessionId: 's' }, 1500);
      const event = eventOf('assistant.message', { content: 'Once.' });
      assert.deepEqual(types(feed.bridge({ report: 'event', event })), ['text']);
      assert.deepEqual(types(feed.bridge({ report: 'closed' })), ['follow']);
      assert.deepEqual([feed.entry('s', event), types(feed.entry('s', { ...event, id: 'next' }))], [[], ['text']]);
    });
  });

  it('ends a turn from the state that version 0.1.0 stored', () => {
    const stored = { launchedAt: 1000, stateDirectory: '/h/.copilot', sessions: { s: 1000 }, isBusy: true };
    feed = interpreterOf(copilot, {}, stored);
    assert.deepEqual(types(stop()), ['delivery', 'turnEnded']);
  });
});
