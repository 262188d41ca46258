import assert from 'node:assert/strict';
import { findOn } from '../../../host/dist/core/sessions/text-matching.js';
import { adapter, requestWith, workerIn } from './support.js';

const TYPED = { type: 'task_started', turn_attribution: { turn_trigger: 'user' } };
const said = (type, text) => ({ type: 'item_completed', item: { type, content: [{ text }] } });
const PROMPT = { messageId: 'm', text: 'Say more', directory: '/launch' };

describe('adapter-codex, when prompts are pasted', () => {
  let worker;
  beforeEach(() => {
    worker = workerIn(adapter.initialState(requestWith({ delivery: 'paste' })));
    worker.feed({ kind: 'wake' });
    worker.hook('SessionStart', { session_id: 's', transcript_path: '/rollout' });
  });

  it('holds the turn for a subagent whose own hook has not run yet', () => {
    const item = { type: 'CollabAgentToolCall', tool: 'spawn_agent', receiver_thread_ids: ['kid'] };
    assert.deepEqual(worker.event({ type: 'item_completed', item }), [{ type: 'subagentStarted', id: 'kid' }]);
    assert.equal(worker.event({ type: 'task_complete' })[0].afterSubagents, true);
  });

  it("does not end a forked subagent on its parent's old turns", () => {
    worker.hook('SubagentStart', { session_id: 's', transcript_path: '/kid', agent_id: 'kid', turn_id: 'own' });
    assert.deepEqual(worker.event({ type: 'task_complete', turn_id: 'inherited' }, 'agent:kid'), []);
    assert.deepEqual(worker.event({ type: 'task_complete', turn_id: 'own' }, 'agent:kid'), [
      { type: 'subagentEnded', id: 'kid' },
    ]);
  });

  it('says so when the rollout has another shape', () => {
    const entry = { when: 1, what: 'task_complete' };
    assert.equal(worker.feed({ kind: 'entry', tag: 'main:s', entry })[0].type, 'unreadable');
  });

  it("follows neither a session without a rollout nor a subagent's compaction", () => {
    assert.deepEqual(worker.hook('SessionStart', { session_id: 'memories', transcript_path: null }), []);
    assert.deepEqual(worker.hook('PreCompact', { session_id: 's', transcript_path: '/kid' }), []);
  });

  it('reports a typed prompt whose turn ends without it as refused, and lets no other in before that', () => {
    assert.deepEqual(worker.event(TYPED), [{ type: 'promptSubmitted' }]);
    worker.event({ type: 'task_complete' });
    assert.equal(worker.reads(['›']), 'other');
    assert.equal(worker.feed({ kind: 'wake', at: worker.wakeAt })[0].type, 'promptRefused');
    assert.equal(worker.reads(['›']), 'composer');
  });

  it("has the host find a hook's reason on the screen, but not an earlier prompt's", () => {
    worker.event(TYPED);
    worker.event({ type: 'task_complete' });
    const [{ reasonOnScreen }] = worker.feed({ kind: 'wake', at: worker.wakeAt });
    const blocked = (...reason) => ['› a prompt', '', '• Blocked by hook', ...reason, ''];
    const reasonIn = (...rows) => findOn({ rows: [...rows, '› Ask Codex'] }, reasonOnScreen);
    assert.equal(reasonIn(...blocked('  └ Old'), ...blocked('  └ Not', '    today')), 'Not today');
    assert.equal(reasonIn(...blocked('  └ Old'), '• Blocked by hook', '  └ New'), 'New');
    assert.equal(reasonIn(...blocked('  └ Old'), '› an interrupted prompt'), undefined);
  });

  it("takes neither an accepted prompt nor a person's /compact for a refusal", () => {
    for (const payloads of [[TYPED, said('UserMessage', 'hi')], [{ type: 'task_started' }]]) {
      for (const payload of [...payloads, { type: 'task_complete' }]) worker.event(payload);
      assert.deepEqual(worker.feed({ kind: 'wake', at: worker.wakeAt }), []);
    }
  });

  it('gives a quota the reset time of the window that is used up', () => {
    const limits = { primary: { used_percent: 100, resets_at: 50 }, secondary: { used_percent: 40, resets_at: 900 } };
    worker.event({ type: 'token_count', rate_limits: limits });
    const error = { message: 'No more', codex_error_info: 'usage_limit_exceeded' };
    assert.deepEqual(worker.event({ type: 'task_complete', error }), [
      { type: 'turnEnded', outcome: 'quota', detail: 'No more', resetsAt: 50_000 },
    ]);
  });

  it('offers no composer while the TUI still shows a turn that the rollout has ended', () => {
    worker.event(TYPED);
    worker.event(said('UserMessage', 'hi'));
    assert.equal(worker.reads(['›'], 'Working'), 'composer');
    worker.event({ type: 'task_complete' });
    const readings = () => ['Working', 'Starting', 'Ready'].map((title) => worker.reads(['›'], title));
    assert.deepEqual(readings(), ['other', 'other', 'composer']);
    worker.feed({ kind: 'wake', at: worker.wakeAt });
    assert.deepEqual(readings(), ['other', 'composer', 'composer']);
  });

  it('knows the composer at the effort ultra and while MCP servers start, but not before there is a title', () => {
    const readings = [worker.reads(['»']), worker.reads(['›'], 'Starting'), worker.reads(['›'], '')];
    assert.deepEqual(readings, ['composer', 'composer', 'other']);
  });
});

describe('adapter-codex, with a live worker of version 0.1', () => {
  /** As that version stored it, in the middle of a turn with an open request. */
  const STORED =
    '{"launchedAt":1000,"sessions":{"s":1000},"agents":{},"isBusy":true,"hasDelegated":false,"asks":[{"callId":"hook-2","turnId":"t"}]}';

  it('answers its request, can interrupt it, and reads its turn to the end', () => {
    const worker = workerIn(JSON.parse(STORED));
    assert.deepEqual(worker.feed({ kind: 'wake' }), []);
    const [{ type, callId }] = adapter.answerApproval({ key: 'hook-2', decision: 'approve' }, worker.state);
    assert.deepEqual([type, callId], ['reply', 'hook-2']);
    assert.deepEqual(adapter.interrupt(worker.state), [{ type: 'keys', keys: '\x1b[27u' }]);
    assert.deepEqual(
      [said('AgentMessage', 'Done.'), { type: 'task_complete', turn_id: 't' }].flatMap((payload) =>
        worker.event(payload),
      ),
      [
        { type: 'turnStarted' },
        { type: 'text', text: 'Done.' },
        { type: 'approvalClosed', key: 'hook-2' },
        { type: 'turnEnded', outcome: 'normal', afterSubagents: false },
      ],
    );
  });

  it('goes on pasting into it', () => {
    const worker = workerIn({ ...JSON.parse(STORED), isBusy: false });
    assert.equal(worker.reads(['›']), 'composer');
    assert.deepEqual(adapter.deliver(PROMPT, worker.state), {
      via: 'composer',
      keys: '\x1b[200~Say more \x1b[201~',
      submit: '\r',
    });
    assert.deepEqual(worker.event(said('UserMessage', 'Say more')), [{ type: 'promptReceived', text: 'Say more' }]);
  });
});
