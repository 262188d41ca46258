import assert from 'node:assert/strict';
import claude from '@crewd/adapter-claude';
import { interpreterOf } from '../../../host/test/support/interpreter.js';

const typesOf = (observations) => observations.map(({ type }) => type);
const start = (feed) =>
  feed.hook('SessionStart.42', { session_id: 's', transcript_path: '/c/projects/p/s.jsonl' }, 1000);

describe('adapter-claude, choosing a way', () => {
  it('falls back to pasting when no hello comes, and ignores a late one', () => {
    const feed = interpreterOf(claude, {});
    assert.deepEqual([start(feed), feed.wake(2000)], [[], []]);
    const observations = feed.wake();
    assert.deepEqual(
      [observations[0].via, typesOf(observations)],
      ['paste', ['delivery', 'follow', 'follow', 'ready']],
    );
    assert.deepEqual([feed.bridge({ event: 'hello' }), feed.bridge({ event: 'started' })], [[], []]);
  });

  it('gives up in place of pasting where only the module holds a readonly run to its mode', () => {
    const settings = { '/home/user/.claude/settings.json': { permissions: { allow: ['Bash'] } } };
    const feed = interpreterOf(claude, { permissionMode: 'readonly', settings });
    start(feed);
    const [{ type, detail }] = feed.wake();
    assert.deepEqual([type, detail.includes('permissions.allow')], ['unusable', true]);
  });

  it("types the prompt after a person's Esc in such a run too, since the module still holds it to its mode", () => {
    const settings = { '/home/user/.claude/settings.json': { permissions: { allow: ['Bash(git status)'] } } };
    const feed = interpreterOf(claude, { permissionMode: 'readonly', settings });
    feed.bridge({ event: 'hello' });
    assert.equal(feed.bridge({ event: 'stopped' })[0].via, 'paste');
  });

  it('reads only new entries of the transcript once a person has turned the module off', () => {
    const feed = interpreterOf(claude, {});
    start(feed);
    feed.bridge({ event: 'hello' }, 1100);
    assert.equal(feed.bridge({ event: 'unloaded' }, 5000)[0].via, 'paste');
    const prompt = (at) =>
      feed.entry('s', { timestamp: new Date(at).toISOString(), type: 'user', origin: { kind: 'human' } }, 6000);
    assert.deepEqual([typesOf(prompt(2000)), typesOf(prompt(5500))], [[], ['session', 'promptReceived']]);
  });
});

describe('adapter-claude, reading its hooks module', () => {
  let feed;
  const prompt = (messageId, at) => feed.bridge({ event: 'prompt', sessionId: 's', messageId, text: '' }, at);
  const end = (reason, at, background = []) => feed.bridge({ event: 'ended', reason, background }, at);

  beforeEach(() => {
    feed = interpreterOf(claude, {});
    feed.bridge({ event: 'hello' });
    prompt('m', 1000);
  });

  it("waits for the announcement of a subagent that ended during the main agent's last reply", () => {
    feed.bridge({ event: 'agentStarted', id: 'a' }, 1100);
    assert.deepEqual(feed.bridge({ event: 'agentEnded', id: 'a' }, 1200), []);
    assert.deepEqual(end('answer', 1300), [{ type: 'turnEnded', outcome: 'normal', afterSubagents: true }]);
    assert.deepEqual(typesOf(feed.bridge({ event: 'started' }, 1400)), ['turnStarted', 'subagentEnded']);
    assert.deepEqual(end('answer', 1500), [{ type: 'turnEnded', outcome: 'normal' }]);
  });

  it('ends the turn when a subagent was stopped and Claude Code stays idle', () => {
    feed.bridge({ event: 'agentStarted', id: 'a' }, 1100);
    end('answer', 1200, ['a']);
    feed.bridge({ event: 'agentEnded', id: 'a' }, 2000);
    feed.bridge({ event: 'state', status: 'idle' }, 2001);
    assert.deepEqual(feed.wake(), [
      { type: 'subagentEnded', id: 'a' },
      { type: 'turnEnded', outcome: 'normal' },
    ]);
  });

  it('does not wait for a subagent that an interrupted turn left running', () => {
    feed.bridge({ event: 'agentStarted', id: 'a' }, 1100);
    end('aborted', 1200);
    prompt('n', 2000);
    assert.deepEqual(end('answer', 2100, ['a']), [{ type: 'turnEnded', outcome: 'normal' }]);
  });

  it("never takes a person's prompt for a message of Crew's, nor their draft for a prompt that was put back", () => {
    assert.equal(end('aborted', 1100)[0].promptRestored, false);
    assert.equal(prompt(null, 2000)[1].messageId, null);
  });

  it("takes a model's refusal for no answer", () => {
    assert.equal(end('refusal', 1100)[0].outcome, 'apiError');
  });
});
