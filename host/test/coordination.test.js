import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { WriteAllowance } from '../dist/coordination/write-allowance.js';
import { initializeParams, rawClient } from './support/raw-client.js';
import { CREWD, ROOT, sandbox, tool, until } from './support/sandbox.js';
import { crewdInTerminal } from './support/terminal.js';

const SUBAGENT = { emit: { type: 'subagentStarted', id: 'helper' } };

describe('coordination', () => {
  let box;
  beforeEach(async () => {
    box = await sandbox();
    box.useStandIn();
  });

  const prompted = (pattern) =>
    until(`a worker is told ${pattern}`, () =>
      box.logged('prompt').find((text) => pattern.test(text) && !text.startsWith('[')),
    );

  describe('between peers', () => {
    it('shows a worker its task, its peers and their workspaces, and no other task', async () => {
      const own = await box.idleRun({ title: 'Tidy up' });
      const peer = await box.json('run', 'standIn', 'hi', '--with', own.runId, '--workspace', 'isolated', '--keep');
      const stranger = await box.idleRun();
      const task = await box.use(own.runId, 'crew_task');
      assert.deepEqual([task.title, task.runId, task.workspacePath], ['Tidy up', own.runId, box.repository]);
      assert.deepEqual(
        (await box.use(own.runId, 'crew_peers')).peers.map(({ runId }) => runId),
        [peer.runId],
      );
      assert.deepEqual(await box.use(own.runId, 'crew_peer_workspace', { peerRunId: peer.runId }), {
        path: peer.workspacePath,
        mode: 'write',
        isolationKind: 'gitWorktree',
        state: 'active',
      });
      assert.match(
        await box.act(own.runId, tool('crew_peer_workspace', { peerRunId: stranger.runId })),
        /peerRunId is not a run on this task/,
      );
      const toStranger = { kind: 'peerMessage', payload: 'psst', recipientWorkerId: stranger.workerId };
      assert.match(await box.act(own.runId, tool('crew_send', toStranger)), /no other open run on this task/);
    });

    it('delivers a question exactly, journals it redacted, and has `crewd run` wait for the reply', async () => {
      const peer = await box.idleRun();
      const payload = 'Is sk-ant-0123456789abcdefghij yours? THEN [{"until":"go"},{"reply":"It is not"}]';
      const ask = tool('crew_send', { kind: 'question', payload, recipientWorkerId: peer.workerId });
      const running = box.json('run', 'standIn', JSON.stringify([ask]), '--with', peer.runId);
      assert.ok((await prompted(/^Peer question/)).endsWith(payload));
      const { runId } = (await box.call('run/list')).runs[1];
      const waiting = await box.runWhen(runId, 'it waits for its peer', ({ state }) => state === 'waitingPeer');
      assert.equal(waiting.attention, null);
      box.release('go');
      assert.match(
        (await running).resultText,
        new RegExp(`^echo: Peer answer .* from worker ${peer.workerId}[^]*It is not$`),
      );
      assert.equal((await box.json('wait', peer.runId)).resultText, 'echo: hello');
      assert.doesNotMatch(JSON.stringify(await box.events()), /0123456789abcdefghij/);
    });

    it("refuses a worker's answer to its own question, and a leader's kind of message", async () => {
      const { runId } = await box.idleRun();
      const { questionId: replyTo } = await box.use(runId, 'crew_ask_policy', { question: 'May I?' });
      assert.match(
        await box.act(runId, tool('crew_send', { kind: 'answer', payload: 'Yes', replyTo })),
        /not a message that was sent to you/,
      );
      assert.match(await box.act(runId, tool('crew_send', { kind: 'steer', payload: 'Stop' })), /kind must be one of/);
    });

    it('tells a worker that its peer did not answer, or never got its message', async () => {
      const sender = await box.idleRun();
      const { runId, workerId: recipientWorkerId } = await box.idleRun({ taskId: sender.taskId });
      await box.use(sender.runId, 'crew_send', { kind: 'question', payload: 'Anyone?', recipientWorkerId });
      assert.match(await prompted(/sent no answer/), /It ended its turn with these words[^]*Anyone\?$/);

      await box.json('send', runId, JSON.stringify([{ until: 'never' }]));
      await box.use(sender.runId, 'crew_send', { kind: 'peerMessage', payload: 'For later', recipientWorkerId });
      await box.json('cancel', runId);
      await prompted(/did not reach worker .*the run ended/);
    });

    it('shares a published file within the task, and nothing from outside the workspace', async () => {
      const author = await box.idleRun();
      const [peer, stranger] = [await box.idleRun({ taskId: author.taskId }), await box.idleRun()];
      box.write('notes/plan.md', 'Añejo plan');
      const { artifactId } = await box.use(author.runId, 'crew_publish_artifact', {
        artifactRef: 'notes/plan.md',
        description: 'The plan',
      });
      box.write('notes/plan.md', 'changed since');
      const [listed] = (await box.use(peer.runId, 'crew_artifact_list')).artifacts;
      assert.deepEqual([listed.artifactId, listed.name, listed.description], [artifactId, 'notes/plan.md', 'The plan']);
      const first = await box.use(peer.runId, 'crew_artifact_fetch', { artifactId, length: 2 });
      const rest = await box.use(peer.runId, 'crew_artifact_fetch', { artifactId, offset: first.nextOffset });
      assert.deepEqual([first.content, rest.content, rest.complete], ['A', 'ñejo plan', true]);
      assert.deepEqual(await box.payloads(author.runId, 'adapterArtifactEvent'), [
        { artifactId, artifactKind: 'file' },
      ]);
      assert.deepEqual((await box.use(stranger.runId, 'crew_artifact_list')).artifacts, []);
      assert.match(
        await box.act(stranger.runId, tool('crew_artifact_fetch', { artifactId })),
        /not an artifact of this task/,
      );

      symlinkSync(join(box.home, '.gitconfig'), join(box.repository, 'link'));
      execFileSync('mkfifo', [join(box.repository, 'pipe')]);
      for (const [artifactRef, cause] of [
        ['link', /outside/],
        ['../home/.gitconfig', /outside/],
        ['pipe', /not a regular file/],
        ['absent', /no such file/],
      ]) {
        assert.match(await box.act(author.runId, tool('crew_publish_artifact', { artifactRef })), cause);
      }
    });
  });

  describe('with the leader', () => {
    it('keeps `crewd run` waiting for the answer to a question, through a daemon crash', async () => {
      const ask = tool('crew_ask_policy', { question: 'Tabs or spaces?', key: 'style' });
      const note = tool('crew_send', { kind: 'peerMessage', payload: 'Half way there' });
      const running = box.crewd(['run', 'standIn', JSON.stringify([note, ask, ask])]);
      const { runId } = await until('it has a run', async () => (await box.call('run/list')).runs[0]);
      const { attention } = await box.runWhen(runId, 'it settles', ({ flags }) => flags.turnSettled);
      assert.deepEqual([attention.kind, attention.detail], ['question', 'Tabs or spaces?']);
      await box.killDaemon();
      assert.equal((await box.call('question/list')).questions.length, 1);
      assert.match(
        (await box.crewd(['show', runId])).stdout,
        /Told you: +Half way there\nQuestion: +\w{8} Tabs or spaces/,
      );

      await box.json('answer', attention.questionId.slice(0, 8), 'Spaces');
      const { status, stdout, stderr } = await running;
      assert.equal(status, 0, stderr);
      assert.match(stdout, /^echo: This answers .*Tabs or spaces\?"\s+Spaces/);
      assert.match(stderr, /says: Half way there[^]*needs you \(question\)[^]*crewd answer/);
    });

    it('follows an answer that comes while the asking turn is still open', async () => {
      const running = box.json(
        'run',
        'standIn',
        JSON.stringify([tool('crew_report_blocked', { reason: 'No database' }), { until: 'go' }]),
      );
      const { runId } = await until('it has a run', async () => (await box.call('run/list')).runs[0]);
      assert.equal((await box.attention(runId, 'question')).detail, 'it is blocked: No database');
      await box.call('message/send', { runId, kind: 'answer', payload: 'Use SQLite' });
      box.release('go');
      assert.match((await running).resultText, /Use SQLite$/);
    });

    it('takes the answer on a terminal', async () => {
      const terminal = crewdInTerminal(box, [
        'run',
        'standIn',
        JSON.stringify([tool('crew_ask_policy', { question: 'Which port?' })]),
      ]);
      await terminal.shows(/Your answer:/);
      terminal.type('4747\r');
      assert.equal(await terminal.exited, 0);
      assert.match(terminal.text(), /echo: This answers[^]*4747/);
    });

    it('leaves a question open through other messages, and again if its answer is lost', async () => {
      const { runId } = await box.idleRun();
      const { questionId } = await box.use(runId, 'crew_ask_policy', { question: 'One?' });
      await box.use(runId, 'crew_send', { kind: 'question', payload: 'Two?' });
      assert.equal((await box.json('send', runId, 'unrelated', '--wait')).attention.questionId, questionId);
      await assert.rejects(box.call('message/send', { runId, kind: 'answer', payload: 'Yes' }), /2 open questions/);

      await box.json('send', runId, JSON.stringify([{ ask: 'something' }]));
      await box.attention(runId, 'approval');
      await box.json('answer', questionId, 'Yes');
      assert.match((await box.crewd(['answer', questionId, 'No'])).stderr, /already answered/);
      await box.crewd(['stop']);
      assert.equal((await box.json('show', runId)).attention.questionId, questionId);
      await box.json('answer', questionId, 'Yes, again');
      await prompted(/Yes, again$/);
      await box.json('cancel', runId);
      assert.deepEqual(
        (await box.call('question/list')).questions.map(({ state }) => state),
        ['submitted', 'closed'],
      );
    });

    it("gives a key's answer again, and refuses another question under it", async () => {
      const { runId } = await box.idleRun();
      const asked = { question: 'Delete a?', key: 'delete' };
      await box.json('answer', (await box.use(runId, 'crew_ask_policy', asked)).questionId, 'Yes');
      assert.equal((await box.use(runId, 'crew_ask_policy', asked)).answer, 'Yes');
      assert.match(
        await box.act(runId, tool('crew_ask_policy', { ...asked, question: 'Delete b?' })),
        /names another question/,
      );
    });

    it('bounds the size and the rate of what a worker writes', async () => {
      const { runId } = await box.idleRun();
      const send = (payload) => tool('crew_send', { kind: 'peerMessage', payload });
      assert.match(await box.act(runId, send('x'.repeat(65_537))), /65537 bytes, over the limit of 65536/);
      await box.act(runId, ...Array.from({ length: 30 }, () => send('again')), tool('crew_task'));
      const results = box.logged('toolResult').slice(1);
      assert.deepEqual(
        results.map((text) => /rate_limited/.test(text)),
        [...Array(29).fill(false), true, false],
      );

      const allowance = new WriteAllowance();
      for (let second = 0; second < 30; second++) allowance.spend('a', second * 1000);
      assert.throws(() => allowance.spend('a', 59_000), { code: -32006, remedy: 'Wait 1 s.' });
      allowance.spend('b', 59_000);
      allowance.spend('a', 60_000);
    });
  });

  describe('of child workers', () => {
    async function submitChild({ taskId, workerId: parentWorkerId }) {
      const { profileId } = await box.call('profile/register', { adapter: 'standIn' });
      const { workerId } = await box.call('worker/create', { profileId, parentWorkerId });
      return box.call('run/submit', { taskId, workerId, prompt: 'help' });
    }

    it('admits one child for each accepted request, and tells the parent either answer', async () => {
      const parent = await box.idleRun();
      const parentRunId = parent.runId;
      await assert.rejects(submitChild(parent), /unexpected child worker/);
      const { requestId } = await box.use(parentRunId, 'crew_request_child', { reason: 'Too much work' });
      const waiting = await box.json('show', parentRunId);
      assert.deepEqual([waiting.state, waiting.attention.childRequestId], ['waitingPeer', requestId]);
      await box.json('deny', requestId, '--reason', 'Do it yourself');
      await prompted(/was denied. Do it yourself/);
      await assert.rejects(submitChild(parent), /unexpected child worker/);

      await box.use(parentRunId, 'crew_request_child', { reason: 'Really' });
      const decide = (decision) => box.call('coordination/child/decide', { parentRunId, decision });
      const outcomes = await Promise.all([decide('accept'), decide('accept')]);
      assert.deepEqual(
        outcomes.map(({ outcome }) => outcome).toSorted((a, b) => a.localeCompare(b)),
        ['alreadyDecided', 'decided'],
      );
      await assert.rejects(decide('deny'), /already accepted/);
      await prompted(/was accepted/);
      const child = await submitChild(parent);
      await assert.rejects(submitChild(parent), /unexpected child worker/);
      assert.equal(
        (await box.call('coordination/child/list', { runId: parentRunId })).requests[1].childRunId,
        child.runId,
      );
      assert.equal((await box.call('run/list')).runs.length, 2);
    });

    it('tells the parent again of a decision that never reached it', async () => {
      const runId = await box.startStandIn([tool('crew_request_child', { reason: 'Help' }), { ask: 'something' }]);
      await box.attention(runId, 'approval');
      const [{ requestId }] = (await box.call('coordination/child/list')).requests;
      await box.json('approve', requestId);
      await box.crewd(['stop']);
      assert.equal((await box.json('approve', requestId)).outcome, 'alreadyDecided');
      await prompted(/was accepted/);
    });

    it('cancels a subtree, and no bystander', async () => {
      const parent = await box.idleRun();
      const [child, bystander] = [await box.idleRun(), await box.idleRun({ taskId: parent.taskId })];
      await box.use(parent.runId, 'crew_request_child', { reason: 'Help' });
      await box.call('coordination/child/decide', {
        parentRunId: parent.runId,
        decision: 'accept',
        childRunId: child.runId,
      });
      await box.use(child.runId, 'crew_request_child', { reason: 'Help me too' });
      const accept = { parentRunId: child.runId, decision: 'accept' };
      await assert.rejects(
        box.call('coordination/child/decide', { ...accept, childRunId: parent.runId }),
        /or above it/,
      );
      await box.call('coordination/child/decide', accept);
      const grandchild = await submitChild(child);
      await box.json('cancel', parent.runId, '--scope', 'subtree');
      const states = await Promise.all(
        [parent, child, grandchild, bystander].map(async ({ runId }) => (await box.call('run/get', { runId })).state),
      );
      assert.deepEqual(states, ['cancelled', 'cancelled', 'cancelled', 'waitingUser']);
    });
  });

  describe('of subagents', () => {
    it('quarantines a run until every violation is released', async () => {
      box.useStandIn({ subagents: 'quarantine' });
      box.configure({ adapters: { standIn: { subagents: 'allow' } } }, '.omp/crew.json');
      const second = { emit: { type: 'subagentStarted', id: 'other' } };
      const steps = [
        { until: 'go' },
        SUBAGENT,
        second,
        { run: 'touch made' },
        tool('crew_publish_artifact', { artifactRef: 'made' }),
      ];
      const runId = await box.startStandIn(steps, { workspaceMode: 'isolated' });
      await box.json('send', runId, 'sent before');
      box.release('go');
      const { attention } = await box.runWhen(runId, 'it settles', ({ flags }) => flags.turnSettled);
      assert.equal(attention.kind, 'quarantine');
      assert.match(box.logged('toolResult')[0], /is quarantined/);
      for (const args of [
        ['send', runId, 'more'],
        ['diff', runId],
        ['merge', runId],
      ]) {
        assert.equal(JSON.parse((await box.crewd([...args, '--json'])).stdout).error.code, -32101);
      }
      const [one, two] = (await box.call('policy/violation/list', { runId })).violations;
      assert.equal((await box.json('approve', one.violationId)).quarantineCleared, false);
      assert.equal(box.logged('prompt').length, 1);
      assert.equal((await box.json('approve', two.violationId)).quarantineCleared, true);
      assert.equal((await box.json('wait', runId)).resultText, 'echo: sent before');
      assert.equal((await box.json('merge', runId)).success, true);
      assert.match((await box.crewd(['deny', one.violationId])).stderr, /already decided as release/);
    });

    it('cancels a quarantined run on request, and still saves its work', async () => {
      box.useStandIn({ subagents: 'quarantine' });
      const runId = await box.startStandIn([{ run: 'touch made' }, SUBAGENT, { until: 'never' }], {
        workspaceMode: 'isolated',
      });
      await box.json('deny', (await box.attention(runId, 'quarantine')).violationId);
      assert.deepEqual([(await box.json('show', runId)).state, box.processes()], ['cancelled', [box.daemonPid()]]);
      assert.match((await box.crewd(['run', 'standIn', 'go on', '--continue', runId])).stderr, /is quarantined/);
      assert.match(box.git('ls-tree', (await box.json('release', runId)).savedRef), /made/);
    });

    it('cancels a run at once where the config says so', async () => {
      box.useStandIn({ subagents: 'cancel' });
      const { status, stderr } = await box.crewd(['run', 'standIn', JSON.stringify([SUBAGENT, { until: 'never' }])]);
      assert.equal(status, 1);
      assert.match(stderr, /cancelled\): it started a subagent/);
      await until('its worker is gone', () => box.processes().length === 1);
      const [{ action, resolution }] = (await box.call('policy/violation/list')).violations;
      assert.deepEqual([action, resolution], ['cancel', 'cancel']);
    });
  });

  describe('of scope tokens', () => {
    const tokenOf = (launch) => box.logged('env').at(launch).CREW_WORKER_SCOPE_TOKEN;
    const CALL = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'crew_task' } });
    /** A shell command that starts a server of its own, as a worker's child may. */
    const serverFor = (runId) => `echo '${CALL}' | ${CREWD.join(' ')} coordination-mcp --run-id ${runId}`;

    async function initializeWith(scopeToken) {
      const client = await rawClient(box);
      const auth = { role: 'workerMcp', instanceId: 'raw', scopeToken };
      return client.call('initialize', initializeParams('workerMcp', { auth })).finally(() => client.socket.destroy());
    }

    it("refuses one that is missing, another run's, expired, or held by an unrelated process", async () => {
      const [own, other] = [await box.idleRun(), await box.idleRun()];
      const [token, othersToken] = [tokenOf(0), tokenOf(1)];
      assert.match(
        (await box.crewd(['coordination-mcp', '--run-id', own.runId])).stderr,
        /CREW_WORKER_SCOPE_TOKEN is not set/,
      );
      assert.match((await initializeWith(undefined)).error.message, /scopeToken is required/);
      assert.match((await initializeWith(token)).error.message, /did not start this process/);
      assert.match(await box.act(own.runId, { run: serverFor(other.runId) }), /not for run/);
      const withToken = (value, runId) => ({ run: `export CREW_WORKER_SCOPE_TOKEN=${value}; ${serverFor(runId)}` });
      assert.match(await box.act(own.runId, withToken(othersToken, other.runId)), /did not start this process/);

      await box.crewd(['stop']);
      assert.match(await box.act(own.runId, withToken(token, own.runId)), /not that of a live worker/);
      assert.match(await box.act(own.runId, { run: serverFor(own.runId) }), /coordination\/task: /);
      await box.json('finish', own.runId);
      assert.match((await initializeWith(tokenOf(-1))).error.message, /not that of a live worker/);
    });

    it('stays out of the journal, and lets the same server carry on after a daemon crash', async () => {
      const { runId } = await box.idleRun();
      assert.equal(
        await box.act(runId, { run: 'printf %s $CREW_WORKER_SCOPE_TOKEN' }),
        '[REDACTED:environment_secret]',
      );
      await box.json('send', runId, JSON.stringify([tool('crew_task'), { until: 'go' }, tool('crew_task')]));
      await until('the first call is made', () => box.logged('toolResult').length === 1);
      await box.killDaemon();
      box.release('go');
      assert.match((await box.json('wait', runId)).resultText, new RegExp(`^coordination/task: .*${runId}`));
    });

    it("gives a worker's process the worker methods only", async () => {
      const { runId } = await box.idleRun();
      const script = box.write(
        join(box.root, 'probe.mjs'),
        `
        import { connectIfRunning } from '${ROOT}/protocol/dist/index.js';
        const connect = (role) => connectIfRunning(${JSON.stringify(box.paths)}, {
          client: { name: 'probe', version: '1' },
          auth: { role, instanceId: 'probe', scopeToken: process.env.CREW_WORKER_SCOPE_TOKEN },
        });
        for (const role of ['leader', 'operator']) await connect(role).catch((error) => console.log(error.message));
        const client = await connect('workerMcp');
        await client.call('run/list', {}).catch((error) => console.log(error.message));
        client.close();`,
      );
      assert.match(
        await box.act(runId, { run: `node ${script}` }),
        /connect as leader\n.*connect as operator\n.*may not call run\/list/,
      );
      await assert.rejects(box.call('coordination/task'), { code: -32601 });
    });
  });
});
