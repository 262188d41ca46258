import assert from 'node:assert/strict';
import claude from '@crewd/adapter-claude';
import { interpreterOf } from '../../../host/test/support/interpreter.js';

// Orders of evidence that the real CLI produces only under load or while a daemon catches up.
describe('adapter-claude, reading a transcript', () => {
  let feed;
  const entry = (at, fields, tag = 's') => feed.entry(tag, { timestamp: new Date(at).toISOString(), ...fields }, at);
  const prompt = (at) => entry(at, { type: 'user', origin: { kind: 'human' }, message: { content: 'go' } });
  const reply = (at, block, more = {}) =>
    entry(at, { type: 'assistant', message: { id: 'm', content: [block], ...more } });
  const turnEnd = (at) => entry(at, { type: 'system', subtype: 'turn_duration' });
  const idle = (at) => feed.entry('status', { status: 'idle', statusUpdatedAt: at }, at);

  beforeEach(() => {
    feed = interpreterOf(claude, { at: 1000, delivery: 'paste' });
    feed.hook('SessionStart.42', { session_id: 's', transcript_path: '/c/projects/p/s.jsonl' }, 1000);
  });

  it("skips a resumed session's history, and counts only the cost since", () => {
    assert.deepEqual(
      [prompt(500), turnEnd(600), feed.entry('s', { type: 'cost-state', totalCostUSD: 2 })],
      [[], [], []],
    );
    prompt(2000);
    assert.deepEqual(feed.entry('s', { type: 'cost-state', totalCostUSD: 2.5 })[0].usage, { costUsd: 0.5 });
  });

  it("keeps a later turn's request open while an earlier turn's end is read", () => {
    feed.hook('PermissionRequest', { tool_name: 'Bash', tool_input: { command: 'x' } }, 5000);
    prompt(2000);
    reply(2100, { type: 'tool_use', id: 'old', name: 'Bash', input: { command: 'x' } });
    const earlier = [...entry(2200, { type: 'call-started', toolUseId: 'old' }), ...turnEnd(3000)];
    assert.deepEqual(earlier, [{ type: 'turnEnded', outcome: 'normal' }]);
    prompt(4000);
    reply(4900, { type: 'tool_use', id: 'new', name: 'Bash', input: { command: 'x' } });
    assert.equal(entry(6000, { type: 'call-started', toolUseId: 'new' })[0].type, 'approvalClosed');
  });

  it('reads idle with no Stop hook as an interrupt, but not an idle from before the turn', () => {
    idle(1500);
    prompt(2000);
    assert.equal(feed.wakeAt, undefined);
    idle(3000);
    assert.deepEqual(feed.wake(), [{ type: 'turnEnded', outcome: 'interrupted', promptRestored: true }]);
  });

  it('waits for a late transcript after a Stop hook, rather than call it an interrupt', () => {
    prompt(2000);
    feed.hook('Stop', {}, 2900);
    idle(3000);
    assert.deepEqual(feed.wake(5000), []);
    reply(2800, { type: 'text', text: 'late' }, { stop_reason: 'end_turn' });
    assert.deepEqual(feed.wake(), [{ type: 'turnEnded', outcome: 'normal' }]);
  });

  it('reports a prompt as submitted as soon as its hooks run, and as refused with their reason', () => {
    assert.deepEqual(feed.hook('UserPromptSubmit', { prompt: 'go' }, 2000), [{ type: 'promptSubmitted' }]);
    const content = 'UserPromptSubmit operation blocked by hook:\n[guard]: no way\n\n\nOriginal prompt: a secret';
    const [{ type, detail }] = entry(2100, { type: 'system', subtype: 'informational', content });
    assert.deepEqual([type, detail.endsWith('[guard]: no way'), feed.wakeAt], ['promptRefused', true, undefined]);
  });

  it('reports a prompt as refused when its hooks are over and no turn has begun', () => {
    feed.hook('UserPromptSubmit', { prompt: 'go' }, 2000);
    idle(2500);
    assert.equal(feed.wake()[0].type, 'promptRefused');
  });

  it('reads a transcript that has moved on from where it was', () => {
    prompt(2000);
    const [followed] = feed.hook('Stop', { session_id: 's', transcript_path: '/c/projects/q/s.jsonl' }, 3000);
    assert.deepEqual([followed.path, prompt(2000)], ['/c/projects/q/s.jsonl', []]);
    assert.deepEqual(turnEnd(3000), [{ type: 'turnEnded', outcome: 'normal' }]);
  });

  it('goes on with a worker that version 0.1.0 launched', () => {
    const stored = {
      launchedAt: 1000,
      sessions: { s: { since: 1000, isLive: true, earlierCost: 0 } },
      turn: { startedAt: 2000, hasAnswer: false, hasOutput: false },
      stoppedAt: 0,
      idleSince: null,
      promptAt: 2000,
      agents: {},
      stoppedAgents: [],
      asks: [],
      calls: {},
    };
    feed = interpreterOf(claude, {}, stored);
    assert.deepEqual(feed.adapter.interrupt(stored), [{ type: 'keys', keys: '\x1b' }]);
    feed.hook('Stop', { session_id: 's', transcript_path: '/c/projects/p/s.jsonl' }, 2900);
    assert.deepEqual(turnEnd(3000), [{ type: 'turnEnded', outcome: 'normal' }]);
    assert.equal(feed.adapter.deliver({ messageId: 'm', text: 'Go on', directory: '/' }, feed.state).submit, '\r');
  });

  it("finishes a session's turn from its own transcript, though a later /clear was heard first", () => {
    prompt(2000);
    const cleared = feed.hook('SessionStart.42', { session_id: 't', transcript_path: '/c/projects/p/t.jsonl' }, 9000);
    assert.ok(cleared.every(({ type }) => type !== 'turnEnded'));
    assert.deepEqual(turnEnd(3000), [{ type: 'turnEnded', outcome: 'normal' }]);
  });
});
