// The runs whose records are stored: one of each vendor, then the stand-in for what they cannot be made to do.
import assert from 'node:assert/strict';
import { rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { displaysIn, loadDisplay } from '../../dist/core/plugins/plugin-loader.js';
import { readCatalog } from '../../dist/core/plugins/catalog.js';
import { CREWD, tool, until, VENDORS } from '../support/sandbox.js';
import { CONFIG } from './config.js';
import { listRepositories } from '../../dist/core/journal/all-repositories.js';
import { isRepositoryCopy } from '../../dist/features/machines/repository-copy.js';

async function end(box, runId, method = 'run/finish', params = {}) {
  await box.call(method, { runId, ...params });
  const { leaseId } = await box.call('run/get', { runId });
  if (leaseId) await box.call('workspace/release', { leaseId });
}

async function cleanedRuns(box) {
  for (const _ of [1, 2]) await end(box, (await box.idleRun()).runId);
  box.configure({ ...CONFIG, retention: { maxRuns: 1 } });
  await box.call('retention/clean');
  box.configure(CONFIG);
}

async function vendorRun(box, vendor, taskId) {
  const tools = box.toolsOf(vendor);
  box.model.script = ({ step }) =>
    [
      { tool: tools.shell(`cd . && touch ${vendor}.txt work.txt`) },
      { tool: tools.workerTool('crew_report', { summary: `${vendor} made two files` }) },
    ][step] ?? { text: 'Done: naïve, 日本語, 🙂.' };
  const { runId } = await box.call('run/start', { adapter: vendor, prompt: 'Make the files for ACME-123456', taskId });
  await box.attention(runId, 'approval');
  const [{ approvalId }] = (await box.call('approval/list', { runId, pending: true })).approvals;
  await box.call('approval/decide', { approvalId, decision: 'approve' });
  await box.runWhen(runId, 'its turn ends', ({ flags }) => flags.turnSettled);
  assert.match((await box.call('run/result', { runId })).resultText, /^Done/);
  await box.json('verify', runId);
  if (vendor === VENDORS[0]) await box.json('merge', runId);
  await end(box, runId);
}

async function delegatedRun(box) {
  const { runId, taskId, leaseId } = await box.idleRun({ title: 'Delegated', brief: 'Be brief.\n' });
  await box.call('brief/revise', { taskId, text: 'Be brief, and exact: é.\r\n' });
  await box.use(runId, 'crew_brief_adopt', { revision: 2 });
  await box.call('task/note', { taskId, text: 'A note from the leader' });
  await box.use(runId, 'crew_note', { text: 'A note from the worker' });

  const { questionId } = await askAndFind(box, runId, 'Tabs or spaces?');
  await box.call('message/send', { runId, kind: 'answer', payload: 'Spaces', replyTo: questionId });
  await box.use(runId, 'crew_answer_applied', { questionId });
  await box.call('inbox/dismiss', { id: (await askAndFind(box, runId, 'May I rest?')).questionId });
  await box.use(runId, 'crew_request_child', { reason: 'It is a lot' });
  await box.call('coordination/child/decide', { parentRunId: runId, decision: 'deny', reason: 'It is not' });

  const peer = await box.idleRun({ taskId, workspaceMode: 'copy' });
  await box.use(runId, 'crew_send', { kind: 'peerMessage', payload: 'Hello', recipientWorkerId: peer.workerId });
  await box.act(peer.runId, { say: 'Goodbye' });
  await end(box, peer.runId, 'run/cancel');

  await box.act(runId, { run: "printf 'a\\0\\377' > data.bin" });
  await box.use(runId, 'crew_publish_artifact', { artifactRef: 'data.bin', description: 'Not text' });
  await box.use(runId, 'crew_report', { summary: 'It lacks work.txt', nextAction: 'Review it' });
  await box.act(runId, { run: 'rm -f work.txt' });
  await box.refusal('verify', runId, '--current');
  await box.call('workspace/inspect', { leaseId });
  await box.call('workspace/merge', { runId, force: true });
  await end(box, runId);
}

async function askAndFind(box, runId, question) {
  await box.use(runId, 'crew_ask_policy', { question });
  return (await box.call('question/list', { runId, pending: true })).questions[0];
}

async function troubledRun(box) {
  box.configure({ ...CONFIG, limits: { ...CONFIG.limits, inactivityTimeoutSec: 1 } });
  const runId = await box.startStandIn([{ until: 'go-on' }], { displayPreference: { ordered: ['tmux'] } });
  box.configure(CONFIG);
  await box.runWhen(runId, 'it times out', ({ timeout }) => timeout);
  await box.call('run/timeoutAck', { runId, decision: 'extend' });
  box.release('go-on');
  await box.act(runId, { emit: { type: 'unreadable', detail: 'a line of an unknown shape' } });

  await box.act(
    runId,
    { emit: { type: 'subagentStarted', id: 'one' } },
    { emit: { type: 'subagentEnded', id: 'one' } },
  );
  const [{ violationId }] = (await box.call('policy/violation/list', { runId })).violations;
  await box.call('policy/violation/decide', { violationId, resolution: 'release' });

  await box.act(runId, { emit: { type: 'usage', key: 'all', usage: { inputTokens: 600_000, costUsd: 1.25 } } });
  await box.runWhen(runId, 'it is paused', ({ state }) => state === 'paused');
  await box.call('run/extend', { runId, tokens: 100_000 });
  await box.json('restart');
  await box.act(runId, { say: 'Still here' });
  await end(box, runId, 'run/finish', { outcome: 'failed' });
}

/** Fails its check, is sent back, and lands. Before that it is put on a branch, which is recorded as pushed. */
async function landedRun(box) {
  const { runId } = await box.idleRun({ name: 'landed', title: 'Landed' });
  await box.act(runId, { run: 'touch landed.txt' });
  const { branchId, commit } = await box.json('branch', runId);
  await box.call('branch/pushed', { branchId, commit, remote: 'origin' });
  box.git('commit', '--allow-empty', '--message', 'Meanwhile');
  await box.refusal('land', runId, '--send-back');
  await box.act(runId, { run: 'touch work.txt' });
  await box.json('land', runId);
}

/** A queued run, and a plan with one task that lands and one that fails. */
async function plannedRuns(box) {
  const { runId } = await box.idleRun({ queue: true });
  await end(box, runId);
  const tasks = [
    { id: 'planned', prompt: '[{"run":"touch planned.txt"}]' },
    { id: 'failing', prompt: '[{"exit":3}]', after: ['planned'] },
  ];
  await box.call('plan/submit', { name: 'stored', defaults: { adapter: 'standIn' }, tasks });
  assert.equal((await box.call('plan/wait', { name: 'stored' })).state, 'failed');
  await box.json('release', 'failing');
}

/** Leaves a question and a report in the inbox, and its task with a leader. */
async function abandonedRun(box) {
  const steps = [tool('crew_report', { summary: 'Half done' }), tool('crew_report_blocked', { reason: 'No database' })];
  const runId = await box.startStandIn([...steps, { exit: 3 }], { workspaceMode: 'shared' });
  const { taskId } = await box.runWhen(runId, 'it fails', ({ state }) => state === 'failed');
  const leader = await box.connect({ role: 'leader', instanceId: 'next-leader' });
  await leader.call('inbox/catchUp', {});
  await leader.call('reconcile/omp', { taskId, revision: (await box.call('task/get', { taskId })).revision });
}

/** Every run is over, and every workspace released, so that neither a new daemon nor a restore has cause to change one. */
export async function makeEndedRuns(box) {
  await box.call('project/add', { source: box.repository, name: 'shop' });
  await cleanedRuns(box);
  const { taskId } = await box.call('task/upsert', { title: 'Four vendors' });
  // The scripted model has no price, so a limit would pause these.
  box.configure({ ...CONFIG, limits: { ...CONFIG.limits, maxCostPerRun: null } });
  for (const vendor of VENDORS) await vendorRun(box, vendor, taskId);
  box.configure(CONFIG);
  await delegatedRun(box);
  await landedRun(box);
  await plannedRuns(box);
  await troubledRun(box);
  await abandonedRun(box);
}

/** Calls `work` while a run waits for an approval in a tmux pane: only a live worker has a row in `panes`. */
export async function withLiveRun(box, work) {
  const tmux = displaysIn(readCatalog([])).find(({ manifest }) => manifest.name === 'tmux');
  const { rehearsal } = (await loadDisplay(tmux)).guarded;
  const context = await rehearsal.start(join(box.root, 'tmp'), { env: box.env });
  try {
    const params = { callerEnv: context.env, displayPreference: { ordered: ['tmux'] } };
    const runId = await box.startStandIn([{ ask: 'to go on' }], params);
    await box.attention(runId, 'approval');
    await until('its pane is open', async () => (await box.events(runId, 'displayEvent')).length > 0);
    await work();
  } finally {
    await rehearsal.stop(context);
  }
}

/** A run whose workspace is released while its machine is away. The machine is this one under another name. */
export async function makeRemoteRun(box) {
  const command = join(box.home, '.omp/crewd');
  symlinkSync(CREWD[1], command);
  const { runId, leaseId } = await box.idleRun({ on: 'far' });
  await box.act(runId, { run: 'echo far > far.txt' });
  await box.call('run/finish', { runId });
  rmSync(command);
  const copies = listRepositories(box.paths.stateRoot).known.filter(isRepositoryCopy);
  for (const { repository } of copies) await box.crewd(['stop', '--repo', repository]);
  await box.call('workspace/release', { leaseId });
}
