import assert from 'node:assert/strict';
import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { sandbox, tool, until } from './support/sandbox.js';

describe('briefs', () => {
  let box;
  beforeEach(async () => {
    box = await sandbox();
    box.useStandIn({}, { limits: { maxConcurrentWorkers: 12 } });
  });

  const standings = async (taskId) => (await box.json('brief status', taskId)).runs;

  it('keeps each revision exactly, outside the journal, and writes nothing for the same text', async () => {
    const first = 'Use sk-ant-0123456789abcdefghij.\r\n\u001b[31m';
    const started = await box.json('run', 'standIn', 'Begin', '--keep', '--brief-file', box.write('brief.md', first));
    assert.match(started.resultText, /^echo: Begin\s+Your task has a brief, at revision 1/);
    const { runId } = started;
    const second = await box.json('brief revise', runId.slice(0, 8), `${'long '.repeat(3276)}abc😀 end`);
    await until('it is told', () => box.logged('ended').length === 2);
    await box.runWhen(runId, 'it settles', ({ flags, turns }) => flags.turnSettled && turns === 2);
    const { length } = await box.events(undefined, 'briefRevised');
    const again = await box.json('brief revise', runId, (await box.json('brief show', runId)).text);
    assert.deepEqual([second.changed, again.changed, again.revision, length], [true, false, 2, 2]);
    assert.equal((await box.events(undefined, 'briefSubmitted')).length, 2);
    assert.equal((await box.crewd(['brief', 'show', runId, '--revision', '1'])).stdout, first);
    assert.doesNotMatch(JSON.stringify(await box.events()), /0123456789abcdefghij|long long/);
    assert.doesNotMatch((await box.json('context', runId, '--role', 'worker')).text, /0123456789abcdefghij/);

    const { brief } = await box.use(runId, 'crew_task');
    const rest = (await box.use(runId, 'crew_task', { offset: brief.nextOffset })).brief;
    assert.deepEqual([brief.text.slice(-3), rest.text, rest.nextOffset], ['abc', '😀 end', null]);
    const file = join(box.paths.briefs, second.sha256);
    assert.equal(statSync(file).mode & 0o777, 0o600);
    writeFileSync(file, 'tampered');
    assert.match(await box.refusal('brief', 'show', runId), /does not match its hash/);
    assert.match(await box.refusal('brief', 'show', runId, '--revision', '3'), /no revision 3\nIts latest is 2/);
    assert.match(await box.refusal('brief', 'revise', runId, ' '), /is empty/);
    const huge = box.write('huge.md', 'x'.repeat(300_000));
    assert.match(await box.refusal('brief', 'revise', runId, '--file', huge), /256 KiB/);
  });

  it('starts no stopped worker for a notice, and tells it once it is resumed', async () => {
    const { runId, taskId } = await box.idleRun();
    await box.crewd(['stop']);
    const [standing] = (await box.json('brief revise', taskId, 'Do less')).runs;
    assert.deepEqual([standing.status, box.logged('env').length], ['pending', 1]);
    assert.match(standing.reason, /stopped/);
    box.write('obedient', '');
    await box.json('send', runId, 'Go on');
    await until('it confirms', async () => (await standings(taskId))[0].status === 'confirmed');
  });

  it('holds for twelve workers in mixed conditions, through two revisions and a daemon crash', async () => {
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
    const pids = async () => (await box.call('run/list')).runs.map(({ pid }) => pid);
    const pidsBefore = await pids();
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

    await box.json('brief revise', taskId, 'Second brief');
    await becomes({ ...held, others: 'confirmed 2' });
    const before = await box.events();
    await box.killDaemon();
    await box.json('brief revise', taskId, 'Third brief');
    await becomes({ ...held, others: 'confirmed 3' });
    assert.match(await box.act(idOf('slow'), tool('crew_brief_adopt', { revision: 2 })), /at revision 3, not 2/);
    box.release('built');
    box.release('read');
    await becomes({ ...held, midTool: 'confirmed 3', eager: 'confirmed 3', others: 'confirmed 3' });

    assert.deepEqual([await pids(), box.logged('env').length], [pidsBefore, 12]);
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
    const owed = (await box.json('inbox')).items.map(({ kind, runId }) => `${kind} ${nameOf(runId)}`);
    assert.deepEqual(owed.toSorted(), ['approval approving', 'question asking', 'question orphan', 'report reported']);
  });

  it("passes on a prepare step's note, and keeps its paths out of the patch", async () => {
    box.write('lock.txt', 'committed\n');
    box.write('.gitignore', 'ignored/\n');
    box.git('add', '.');
    box.git('commit', '-m', 'Add a lock');
    const command = 'mkdir .index ignored; echo db | tee .index/db ignored/db lock.txt';
    const prepare = [
      { name: 'index', command, note: 'Query .index first.', exclude: ['.index/', './lock.txt', 'ignored', 'absent'] },
      { name: 'broken', command: 'touch half; false', optional: true, note: 'Never told.', exclude: ['half'] },
    ];
    box.useStandIn({}, { workspace: { prepare } });
    const steps = JSON.stringify([{ run: 'touch work.txt; git add .index; git commit -qm index' }, tool('crew_task')]);
    const { runId, resultText, workspacePath } = await box.json('run', 'standIn', steps, '--workspace', 'isolated');
    assert.match(resultText, /"workspaceNotes":\["Query .index first."\]/);
    assert.equal(box.logged('prompt')[0], `${steps}\n\nAbout your workspace: Query .index first.`);
    const { summary, omitted, dirtyFileCount, untrackedFileCount } = await box.json('diff', runId);
    assert.deepEqual(
      [summary.split(',')[0], omitted, dirtyFileCount, untrackedFileCount],
      ['1 file changed', [], 0, 1],
    );
    assert.ok(existsSync(join(workspacePath, '.index/db')));
    box.write('lock.txt', 'newer\n');
    box.git('commit', '-am', 'Renew the lock');
    box.git('-C', workspacePath, 'checkout', 'lock.txt');
    box.git('-C', workspacePath, 'merge', '--no-edit', 'main');
    await box.json('merge', runId);
    assert.equal(box.git('status', '--short'), '?? work.txt\n');
    for (const path of ['../out', '/etc', '*.db', '.', 'a/../..']) {
      box.useStandIn({}, { workspace: { prepare: [{ ...prepare[0], exclude: [path] }] } });
      assert.match(await box.refusal('config', 'print'), /exclude\[0\] must be a path from the top/);
    }
  });
});
