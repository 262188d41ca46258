import assert from 'node:assert/strict';
import { Relay } from '../dist/wrapper/relay.js';
import { adapter, requestWith, workerIn } from './support.js';

const READONLY = { sandbox: 'read-only', approvalPolicy: 'never', approvalsReviewer: 'user' };

/** The wrapper's relay and the adapter, between a TUI and a server that the test plays. */
function channel(folders = { workspace: '/repo', repository: '/repo' }) {
  const worker = workerIn(adapter.initialState(requestWith()));
  const [toServer, toTui, observed, reports] = [[], [], [], []];
  const parse = (message) => (typeof message === 'string' ? JSON.parse(message) : message);
  const server = {
    send: (message) => toServer.push(parse(message)),
    call: (method, params, respond) => toServer.push({ method, params, respond }),
  };
  const tui = { send: (text) => toTui.push(parse(text)) };
  const relay = new Relay(server, tui, READONLY, folders, (message) => {
    reports.push(message);
    observed.push(...worker.feed({ kind: 'bridge', message }));
  });
  const fromTui = (message) => tui.onMessage(JSON.stringify(message));
  const fromServer = (message) => server.onMessage(message, JSON.stringify(message));
  const notify = (method, params) => fromServer({ method, params: { threadId: 'a', turnId: 't', ...params } });
  const obey = (actions) => actions.forEach(({ message }) => relay.obey(message));
  return {
    worker,
    relay,
    toServer,
    toTui,
    reports,
    fromTui,
    fromServer,
    notify,
    obey,
    calls: (method) => toServer.filter((message) => message.method === method),
    /** Takes the observations since the last call, and gives those of these types. */
    seen: (...types) => observed.splice(0).filter(({ type }) => types.includes(type)),
    prompt: (messageId) =>
      obey([adapter.deliver({ messageId, text: 'A secret plan', directory: '/launch' }, worker.state)]),
    open(id, { method = 'thread/start', sandbox = 'readOnly', ephemeral } = {}) {
      fromTui({ id, method, params: { sandbox: 'danger-full-access', ephemeral } });
      fromServer({ id, result: { thread: { id, ephemeral }, sandbox: { type: sandbox } } });
    },
    start: (params) => notify('turn/started', { turn: { id: 't' }, ...params }),
    end: (params) => notify('turn/completed', { turn: { id: 't', status: 'completed' }, ...params }),
    item: (item, params) => notify('item/completed', { item: { id: 'item', ...item }, ...params }),
  };
}

describe('adapter-codex, on its channel', () => {
  let link;
  const prompts = () => link.calls('turn/start').filter(({ params }) => params.input);
  const promptedThreads = () => prompts().map(({ params }) => params.threadId);
  beforeEach(() => {
    link = channel();
    link.open('a');
    link.seen();
  });

  it('is not ready for a composer that is drawn before there is a conversation', () => {
    assert.deepEqual([channel().worker.reads(['›']), link.worker.reads(['›'])], ['other', 'composer']);
  });

  it("opens every conversation in the run's permission mode, and leaves the TUI's errands alone", () => {
    link.open('b', { method: 'thread/resume' });
    link.open('title', { ephemeral: true });
    assert.deepEqual(
      link.toServer.map(({ params }) => params.approvalPolicy),
      ['never', 'never', undefined],
    );
  });

  it('names a conversation as the session only once it has had a prompt', () => {
    link.open('b');
    assert.deepEqual(link.seen('session'), []);
    link.item({ type: 'userMessage' }, { threadId: 'b' });
    assert.deepEqual(link.seen('session'), [{ type: 'session', sessionId: 'b' }]);
  });

  it('is unusable, and never ready, if the server opens a wider sandbox than it was asked for', () => {
    link = channel();
    link.open('a', { sandbox: 'workspaceWrite' });
    assert.deepEqual(
      link.seen('unusable', 'ready').map(({ type }) => type),
      ['unusable'],
    );
  });

  it("holds a prompt until a person's turn is over, and tells the two receipts apart", () => {
    link.fromTui({ id: 1, method: 'turn/start', params: { threadId: 'a' } });
    link.prompt('m');
    link.fromServer({ id: 1, result: { turn: { id: 't' } } });
    link.item({ type: 'userMessage', clientId: 'theirs' });
    assert.deepEqual(promptedThreads(), []);
    link.end();
    link.item({ type: 'userMessage', clientId: prompts()[0].params.clientUserMessageId });
    assert.deepEqual(
      link.seen('promptReceived', 'promptRefused').map(({ messageId }) => messageId),
      [null, 'm'],
    );
  });

  it('sends a prompt to the conversation that a person is just opening', () => {
    link.fromTui({ id: 1, method: 'thread/start', params: {} });
    link.prompt('m');
    link.fromServer({ id: 1, result: { thread: { id: 'b' } } });
    assert.deepEqual(promptedThreads(), ['b']);
  });

  it('reads a turn to its end although the person has left its conversation', () => {
    link.start();
    link.open('b');
    link.fromTui({ id: 1, method: 'thread/unsubscribe', params: { threadId: 'a' } });
    assert.deepEqual([link.calls('thread/unsubscribe'), link.toTui.at(-1).id], [[], 1]);
    link.end();
    assert.deepEqual(
      link.seen('turnEnded', 'ready').map(({ type }) => type),
      ['turnEnded', 'ready'],
    );
    assert.equal(link.calls('thread/unsubscribe').length, 1);
  });

  for (const [how, refuse, reason] of [
    ['the server rejects', () => prompts()[0].respond({ error: { message: 'Too large' } }), 'Too large'],
    ['a turn ends without', () => link.end(), 'its turn ended first'],
    [
      'a hook blocks',
      () => {
        const run = { id: 'h', eventName: 'userPromptSubmit', status: 'blocked', entries: [{ text: 'Not today' }] };
        link.notify('hook/completed', { run });
        link.end();
      },
      'Not today',
    ],
  ]) {
    it(`refuses once a prompt that ${how}`, () => {
      link.prompt('m');
      refuse();
      const detail = `Codex did not take the prompt: ${reason}`;
      assert.deepEqual(link.seen('promptRefused'), [{ type: 'promptRefused', messageId: 'm', detail }]);
    });
  }

  it('puts a prompt that is too long for Codex in a file', () => {
    const text = 'x'.repeat(1_100_000);
    const { message, files } = adapter.deliver({ messageId: 'm', text, directory: '/launch' }, link.worker.state);
    assert.ok(files['messages/m.md'] === text && message.text.includes('/launch/messages/m.md'));
  });

  it('reports no reasoning, no text of a prompt and nothing of a side conversation', () => {
    link.open('side', { ephemeral: true });
    link.item({ type: 'reasoning', summary: ['secret'] });
    link.notify('item/reasoning/textDelta', { delta: 'secret' });
    link.item({ type: 'userMessage', content: [{ text: 'secret' }] });
    link.item({ type: 'agentMessage', text: 'secret' }, { threadId: 'side' });
    link.end({ turn: { id: 't', status: 'completed', items: [{ type: 'reasoning', summary: ['secret'] }] } });
    assert.doesNotMatch(JSON.stringify(link.reports), /secret/);
  });

  it("counts each model call once, and none of a resumed session's history", () => {
    const use = (totalTokens, turnId) =>
      link.notify('thread/tokenUsage/updated', {
        turnId,
        tokenUsage: { total: { totalTokens }, last: { outputTokens: 5, cacheWriteInputTokens: 3 } },
      });
    use(100, 'old');
    link.notify('thread/settings/updated', { threadSettings: { model: 'large' } });
    link.start();
    for (const total of [100, 200, 200]) use(total, 't');
    assert.deepEqual(link.seen('usage'), [
      { type: 'usage', key: 'a:200', usage: { outputTokens: 5 }, model: 'large', cacheWriteTokens: 3 },
    ]);
  });

  it('holds the turn for a subagent that has yet to start, also after a steer', () => {
    link.item({ type: 'userMessage' });
    link.item({ type: 'collabAgentToolCall', tool: 'spawnAgent', receiverThreadIds: ['kid'] });
    link.item({ type: 'userMessage' });
    link.end();
    link.item({ type: 'agentMessage', text: "The subagent's" }, { threadId: 'kid' });
    link.end({ threadId: 'kid' });
    assert.deepEqual(link.seen('subagentStarted', 'turnEnded', 'text', 'subagentEnded'), [
      { type: 'subagentStarted', id: 'kid' },
      { type: 'turnEnded', outcome: 'normal', afterSubagents: true },
      { type: 'subagentEnded', id: 'kid' },
    ]);
  });

  it('tells a quota from other errors', () => {
    const kinds = ['projectSpendLimitExceeded', { responseTooManyFailedAttempts: { httpStatusCode: 429 } }, 'other'];
    for (const codexErrorInfo of kinds) link.end({ turn: { id: 't', status: 'failed', error: { codexErrorInfo } } });
    assert.deepEqual(
      link.seen('turnEnded').map(({ outcome }) => outcome),
      ['quota', 'quota', 'apiError'],
    );
  });

  describe('with a permission request', () => {
    const ask = (id, params, method = 'item/commandExecution/requestApproval') =>
      link.fromServer({ id, method, params: { threadId: 'a', turnId: 't', command: 'ls', ...params } });
    const decide = (id, decision) =>
      link.obey(adapter.answerApproval({ key: `request-${id}`, decision, reason: 'No' }));
    const answers = () => link.toServer.filter(({ result }) => result);

    it('follows what a person chose, and then sends no decision of its own', () => {
      const choices = [{ acceptWithExecpolicyAmendment: { execpolicy_amendment: ['cancel'] } }, 'cancel'];
      for (const [id, decision] of choices.entries()) {
        ask(id);
        link.fromTui({ id, result: { decision } });
        decide(id, 'approve');
      }
      assert.deepEqual(
        link.seen('approvalClosed').map(({ decision }) => decision),
        ['approve', 'deny'],
      );
      assert.deepEqual(
        answers().map(({ result }) => result.decision),
        choices,
      );
    });

    it('grants the permissions that were asked for, for that turn only', () => {
      const permissions = { network: { enabled: true } };
      for (const [id, decision] of ['approve', 'deny'].entries()) {
        ask(id, { permissions }, 'item/permissions/requestApproval');
        decide(id, decision);
      }
      assert.deepEqual(
        answers().map(({ result }) => result),
        [
          { permissions, scope: 'turn' },
          { permissions: {}, scope: 'turn' },
        ],
      );
    });

    it("leaves a question and a request for a person to the TUI, and keeps a subagent's from it", () => {
      link.toTui.length = 0;
      ask(0, {}, 'mcpServer/elicitation/request');
      ask(1, { kind: 'humanCommand' });
      ask(2, { threadId: 'kid' });
      assert.deepEqual(
        link.toTui.map(({ id }) => id),
        [0, 1],
      );
      assert.deepEqual(
        link.seen('approvalWanted').map(({ key, isShown }) => [key, isShown]),
        [['request-2', false]],
      );
    });
  });

  it('tells the TUI that a workspace is as trusted as its repository, unless it has an entry of its own', () => {
    const [trusted, untrusted] = ['trusted', 'untrusted'].map((level) => ({ trust_level: level }));
    const toldFor = (projects) => {
      link = channel({ workspace: '/work', repository: '/repo' });
      link.fromTui({ id: 1, method: 'config/read', params: { cwd: '/work' } });
      link.fromServer({ id: 1, result: { config: { projects } } });
      return link.toTui[0].result.config.projects['/work'];
    };
    const configs = [
      { '/repo': trusted },
      { '/repo': untrusted },
      { '/repo': trusted, '/work': untrusted },
      { '/': trusted },
    ];
    assert.deepEqual(configs.map(toldFor), [trusted, untrusted, untrusted, undefined]);
  });
});
