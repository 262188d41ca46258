import assert from 'node:assert/strict';
import { join } from 'node:path';
import { initializeParams, rawClient } from './support/raw-client.js';
import { CREWD, ROOT, sandbox, tool, until } from './support/sandbox.js';
import { crewdInTerminal } from './support/terminal.js';

const SUBAGENT = { emit: { type: 'subagentStarted', id: 'helper' } };

describe("a worker's tools", () => {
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
  });

  describe('of child workers', () => {
    it('passes on a denial with its reason, and cancels a subtree', async () => {
      const { runId } = await box.idleRun();
      const { requestId } = await box.use(runId, 'crew_request_child', { reason: 'Too much work' });
      await box.json('deny', requestId, '--reason', 'Do it yourself');
      await prompted(/was denied. Do it yourself/);
      assert.equal((await box.json('cancel', runId, '--scope', 'subtree')).state, 'cancelled');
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
