import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { inProcess } from '../support/in-process.js';
import { tool, until } from '../support/sandbox.js';
import { WriteAllowance } from '../../dist/features/worker-tools/limits.js';

describe("a worker's tools", () => {
  let box;
  beforeEach(() => (box = inProcess()));

  const prompted = (pattern) =>
    until(`a worker is told ${pattern}`, () =>
      box.logged('prompt').find((text) => pattern.test(text) && !text.startsWith('[')),
    );

  it('shows a worker its task, its peers and their workspaces, and no other task', async () => {
    const own = await box.idleRun({ title: 'Tidy up' });
    const peer = await box.idleRun({ taskId: own.taskId, workspaceMode: 'isolated' });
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

    await box.send(runId, [{ until: 'never' }]);
    await box.use(sender.runId, 'crew_send', { kind: 'peerMessage', payload: 'For later', recipientWorkerId });
    await box.call('run/cancel', { runId });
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
    assert.deepEqual(await box.payloads(author.runId, 'adapterArtifactEvent'), [{ artifactId, artifactKind: 'file' }]);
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

  it("gives a key's answer again, and refuses another question under it", async () => {
    const { runId } = await box.idleRun();
    const asked = { question: 'Delete a?', key: 'delete' };
    await box.use(runId, 'crew_ask_policy', asked);
    await box.send(runId, 'Yes', 'answer');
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
    const waiting = await box.call('run/get', { runId: parentRunId });
    assert.deepEqual([waiting.state, waiting.attention.childRequestId], ['waitingPeer', requestId]);
    await box.call('coordination/child/decide', { parentRunId, requestId, decision: 'deny', reason: 'Do it yourself' });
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
    await assert.rejects(box.call('coordination/child/decide', { ...accept, childRunId: parent.runId }), /or above it/);
    await box.call('coordination/child/decide', accept);
    const grandchild = await submitChild(child);
    await box.call('run/cancel', { runId: parent.runId, scope: 'subtree' });
    const states = await Promise.all(
      [parent, child, grandchild, bystander].map(async ({ runId }) => (await box.call('run/get', { runId })).state),
    );
    assert.deepEqual(states, ['cancelled', 'cancelled', 'cancelled', 'waitingUser']);
  });

  it('keeps an answer submitted until its own worker has applied it', async () => {
    const own = await box.idleRun();
    const other = await box.idleRun({ taskId: own.taskId });
    const { runId } = own;
    const { questionId } = await box.use(runId, 'crew_ask_policy', { question: 'Tabs?', key: 'style' });
    const apply = tool('crew_answer_applied', { questionId });
    assert.match(await box.act(runId, apply), /has no answer/);
    const forged = { runId, kind: 'answer', payload: 'Yes', senderWorkerId: own.workerId };
    await assert.rejects(box.call('message/send', forged), /cannot answer its own question/);
    await box.send(runId, 'No', 'answer');
    assert.match(
      await box.act(runId, tool('crew_ask_policy', { question: 'Tabs?', key: 'style' })),
      /"state":"submitted","answer":"No"/,
    );
    assert.match(
      (await box.call('task/context', { taskId: own.taskId })).text,
      new RegExp(`not yet applied: ${questionId}`),
    );
    assert.match(await box.act(other.runId, apply), /not a question of yours/);
    assert.match(await box.act(runId, apply, apply), /"state":"applied"/);
    assert.match((await box.call('task/context', { taskId: own.taskId })).text, /Open decisions: 0/);
  });
});
