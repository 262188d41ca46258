import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { inProcess } from '../support/in-process.js';
import { tool, until } from '../support/sandbox.js';
import { fitSections } from '../../dist/features/briefs/fitting.js';

describe('briefs', () => {
  let box;
  beforeEach(() => (box = inProcess()));

  it('starts no stopped worker for a notice, and tells it once it is resumed', async () => {
    const { runId, taskId } = await box.idleRun();
    await box.stopDaemon();
    const [run] = (await box.call('brief/revise', { taskId, text: 'Do less' })).runs;
    assert.deepEqual([run.status, box.logged('env').length], ['pending', 1]);
    assert.match(run.reason, /stopped/);
    box.write('obedient', '');
    await box.send(runId, 'Go on');
    await until('it confirms', async () => (await box.call('brief/status', { taskId })).runs[0].status === 'confirmed');
  });

  it('holds for twelve workers in mixed conditions, through two revisions and a change of daemon', async () => {
    box.useStandIn({}, { limits: { maxConcurrentWorkers: 12 } });
    const leader = await box.connect({ role: 'leader', instanceId: 'gone' });
    const { taskId } = await leader.call('task/upsert', { title: 'Fleet', brief: 'First brief' });
    const obey = { run: 'touch obedient' };
    const ask = (key) => tool('crew_ask_policy', { question: `What about ${key}?`, key });
    const plans = {
      midTool: [obey, { emit: { type: 'toolStarted', callId: 'long', name: 'build' } }, { until: 'built' }],
      neverDone: [obey, { until: 'never' }],
      dirty: [obey, { run: 'echo unsaved > dirty.txt' }],
      asking: [obey, ask('open')],
      unapplied: [obey, ask('unapplied')],
      reported: [obey, { adopt: true }, tool('crew_report', { summary: 'All done' })],
      approving: [obey, { ask: 'a deletion' }],
      deaf: [{ say: 'I ignore notices' }],
      slow: [{ say: 'I adopt too late' }],
      eager: [obey, { until: 'read' }, { adopt: true }],
      plain: [obey],
      orphan: [obey, ask('orphan')],
    };
    const runs = {};
    for (const [name, steps] of Object.entries(plans)) {
      const start = { adapter: 'standIn', prompt: JSON.stringify(steps), taskId, workspaceMode: 'isolated' };
      runs[name] = await leader.call('run/start', start);
    }
    const idOf = (name) => runs[name].runId;
    const nameOf = (runId) => Object.keys(runs).find((name) => idOf(name) === runId);
    await until('eight are idle', () => box.logged('ended').length === 8);
    await box.attention(idOf('approving'), 'approval');
    await leader.call('message/send', { runId: idOf('unapplied'), kind: 'answer', payload: 'Leave it' });
    leader.close();
    const becomes = async (expected) => {
      const word = ({ runId, status, adoptedRevision, deliveryState }) => [
        nameOf(runId),
        [status, adoptedRevision, deliveryState].filter(Boolean).join(' '),
      ];
      const now = async () => Object.fromEntries((await box.call('brief/status', { taskId })).runs.map(word));
      const wanted = Object.fromEntries(Object.keys(plans).map((name) => [name, expected[name] ?? expected.others]));
      await until('they stand so', async () => JSON.stringify(await now()) === JSON.stringify(wanted)).catch(() => {});
      assert.deepEqual(await now(), wanted);
    };
    const [waiting, ignored] = ['submitted recorded', 'submitted acknowledged'];
    const held = {
      midTool: waiting,
      neverDone: waiting,
      approving: waiting,
      eager: waiting,
      deaf: ignored,
      slow: ignored,
    };

    await box.call('brief/revise', { taskId, text: 'Second brief' });
    await becomes({ ...held, others: 'confirmed 2' });
    const before = await box.events();
    await box.leaveWorkers();
    await box.call('brief/revise', { taskId, text: 'Third brief' });
    await becomes({ ...held, others: 'confirmed 3' });
    assert.match(await box.act(idOf('slow'), tool('crew_brief_adopt', { revision: 2 })), /at revision 3, not 2/);
    box.release('built');
    box.release('read');
    await becomes({ ...held, midTool: 'confirmed 3', eager: 'confirmed 3', others: 'confirmed 3' });

    assert.deepEqual(
      [[...box.keepers.all.values()].filter(({ hasEnded }) => hasEnded), box.logged('env').length],
      [[], 12],
    );
    assert.deepEqual((await box.events()).slice(0, before.length), before);
    const noticesTo = async (name) =>
      (await box.call('message/list', { runId: idOf(name) })).messages
        .filter(({ sender }) => sender === 'crew')
        .map(({ payload, deliveryState }) => `${payload.slice(0, 10)} ${deliveryState}`);
    assert.deepEqual(await noticesTo('midTool'), ['Revision 2 failed', 'Revision 3 acknowledged']);
    assert.deepEqual(await noticesTo('eager'), ['Revision 2 failed', 'Revision 3 failed']);
    assert.deepEqual(await noticesTo('deaf'), ['Revision 2 acknowledged', 'Revision 3 acknowledged']);
    assert.doesNotMatch(box.logged('prompt').join(), /(First|Second|Third) brief/);
    assert.equal(readFileSync(join(runs.dirty.workspacePath, 'dirty.txt'), 'utf8'), 'unsaved\n');
    const { questions } = await box.call('question/list');
    assert.deepEqual(Object.fromEntries(questions.map(({ key, state }) => [key, state])), {
      open: 'open',
      unapplied: 'submitted',
      orphan: 'open',
    });
    assert.equal((await box.call('report/list', { taskId })).reports[0].briefRevision, 1);
    const owed = (await box.call('inbox/list')).items
      .filter(({ kind }) => kind !== 'work')
      .map(({ kind, runId }) => `${kind} ${nameOf(runId)}`);
    assert.deepEqual(owed.toSorted(), ['approval approving', 'question asking', 'question orphan', 'report reported']);
  });

  it('fit a context that never goes over its bytes, and counts every character that it leaves out', () => {
    const body = fc
      .array(fc.constantFrom('x', 'é', '😀', '\n'), { maxLength: 400, size: 'max' })
      .map((all) => all.join(''));
    const entries = fc.array(fc.record({ label: fc.constant('L'), body }), { maxLength: 12 });
    const sections = fc.array(fc.record({ heading: fc.constant('H'), entries }), { maxLength: 4 });
    const holds = (given, bytes) => {
      const { text, omitted } = fitSections(given, bytes);
      assert.ok(Buffer.byteLength(text) <= bytes);
      const shown =
        text
          .match(/x|é|😀|\n {4}/gu)
          ?.join('')
          .replaceAll(' ', '') ?? '';
      const all = given.flatMap((section) => section.entries);
      assert.equal(shown.length + omitted.chars, all.map((entry) => entry.body).join('').length);
      assert.equal((text.match(/^- L/gm)?.length ?? 0) + omitted.entries, all.length);
    };
    fc.assert(fc.property(sections, fc.nat(6000), holds), { seed: 9, numRuns: 150 });
  });
});
