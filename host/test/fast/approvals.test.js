import assert from 'node:assert/strict';
import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { inProcess } from '../support/in-process.js';
import { until } from '../support/sandbox.js';

/** A step in which the stand-in asks for a call that its adapter reads like this. */
const asks = (reading) => ({ ask: JSON.stringify({ reading }) });
const runs = (command, more) => asks({ command, ...more });

describe('approvals', () => {
  let box;
  beforeEach(() => (box = inProcess()));

  const allow = (...rules) => box.useStandIn({}, { approvals: { allow: rules } });
  const list = async (runId, pending) => (await box.call('approval/list', { runId, pending })).approvals;
  const next = (runId) => until('it asks', async () => (await list(runId, true))[0]);
  const always = ({ approvalId }) => box.call('approval/decide', { approvalId, decision: 'approve', always: true });
  /** Has a run make these requests, denies those that reach a person, and says who decided each. */
  const deciders = async (runId, steps) => {
    const before = (await list(runId)).length;
    await box.send(runId, steps);
    return until('all are decided', async () => {
      const made = (await list(runId)).slice(before);
      for (const { approvalId, decidedAt } of made)
        if (decidedAt === null) await box.call('approval/decide', { approvalId, decision: 'deny' });
      const decided = made.flatMap(({ decidedBy }) => decidedBy ?? []);
      return decided.length === steps.length && decided;
    });
  };

  it('shows every part of a request, without its secrets, and keeps its arguments', async () => {
    const step = runs('make\nrm -rf x\r', {
      directory: '/srv',
      description: 'Builds\nit',
      harmless: { timeout: 5 },
      rest: { env: { DB_PASSWORD: 'hunter2hunter2' }, password: 'tr0ub4dor3x9', novel: true },
    });
    const runId = await box.startStandIn([step]);
    const { summary, arguments: details } = await next(runId);
    assert.deepEqual(summary.replace(/\[REDACTED:\w+\]/g, '…').split('\n'), [
      '$ make',
      '↵ rm -rf x\\u{d}',
      '  in /srv',
      '  env: {"DB_PASSWORD":"…"}',
      '  password: "…"',
      '  novel: true',
      '  timeout: 5',
      '  it says: "Builds\\nit"',
    ]);
    assert.equal(JSON.parse(details).reading.command, 'make\nrm -rf x\r');
    assert.equal((await box.attention(runId, 'approval')).detail, summary);
    assert.equal((await box.call('inbox/list')).items[0].detail, summary);
  });

  it('words a tool call in one line, and leaves one that its adapter misreads as it came', async () => {
    const edit = { verb: 'edit', targets: [join(box.repository, 'src/a.ts')], body: '-a\n+b' };
    const calls = [edit, { command: 'a\n  b' }, { verb: 7 }].map((reading, index) => ({
      emit: { type: 'toolStarted', callId: `call-${index}`, name: 'tool', detail: JSON.stringify({ reading }) },
    }));
    const runId = await box.startStandIn([...calls, asks(edit)]);
    assert.equal((await next(runId)).summary, 'edit src/a.ts\n    -a\n    +b');
    const summaries = (await box.payloads(runId, 'adapterToolEvent')).map(({ summary }) => summary);
    assert.deepEqual(summaries, ['edit src/a.ts', '$ a ↵ b', undefined]);
  });

  it('approves what the config allows, journals the rule, and calls nobody', async () => {
    allow('npm test', 'git diff *');
    const runId = await box.startStandIn([runs('npm test && git diff --stat', { harmless: { timeout: 1 } })]);
    assert.equal((await box.answerOf(runId)).resultText, 'decision: approve');
    const [{ decidedBy, reason }] = await list(runId);
    assert.deepEqual([decidedBy, reason], ['rule', 'approvals.allow has "npm test" and "git diff *"']);
    assert.deepEqual(await box.events(runId, 'runAttentionEvent'), []);
    assert.equal((await box.states(runId)).filter((state) => state === 'waitingUser').length, 1);
  });

  it('asks for an allowed command that leaves the workspace, or has inputs that no rule covers', async () => {
    allow('npm test');
    for (const directory of [join(box.repository, 'app'), `${box.repository}-other`]) mkdirSync(directory);
    symlinkSync(box.home, join(box.repository, 'link'));
    const { runId } = await box.idleRun();
    const places = ['app', box.home, `${box.repository}-other`, 'link', 'link/../app', 'missing'];
    const steps = [
      ...places.map((directory) => runs('npm test', { directory })),
      runs('npm test', { rest: { env: { A: 'b' } } }),
    ];
    assert.deepEqual(await deciders(runId, steps), ['rule', ...Array(6).fill('human')]);

    const hidden = {
      type: 'approvalWanted',
      key: 'k',
      action: 'act',
      arguments: runs('npm test').ask,
      details: 'hidden',
    };
    await box.send(runId, [{ emit: hidden }, { until: 'never' }]);
    assert.equal((await next(runId)).summary, '$ npm test');
  });

  it('applies no rule in a readonly run', async () => {
    allow('npm test');
    const runId = await box.startStandIn([runs('npm test')], { permissionMode: 'readonly' });
    await assert.rejects(always(await next(runId)), /because its run is readonly/);
  });

  it('refuses a config with a rule that is not one plain command', async () => {
    for (const rule of ['*', 'npm * test', 'npm test; ls', 'A=b npm test', 'npm test*', 'echo $HOME', "echo 'a", ' ']) {
      allow('ls', rule);
      await assert.rejects(box.startStandIn('hello'), /approvals\.allow\[1\] is not one plain command/, rule);
    }
  });

  it('holds an `always` for the same request in the same run, through a restart and a resume', async () => {
    const command = 'curl -H "Authorization: Bearer abcdef0123456789abcdef" localhost > out';
    const runId = await box.startStandIn([runs(command, { description: 'First' }), { ask: 'plain' }]);
    await always(await next(runId));
    await always(await next(runId));
    await box.answerOf(runId);
    await box.leaveWorkers();
    const same = [runs(command, { description: 'Again' }), { ask: 'plain' }];
    const others = [
      runs(command.replace('0123', '3210')),
      runs(command, { directory: '/' }),
      runs(command, { rest: { a: 1 } }),
      { ask: 'plain 2' },
    ];
    assert.deepEqual(await deciders(runId, [...same, ...others]), ['rule', 'rule', ...Array(4).fill('human')]);
    await box.stopDaemon();
    assert.deepEqual(await deciders(runId, same), ['rule', 'rule']);
    assert.doesNotMatch(JSON.stringify(await box.events(runId)), /abcdef0123456789/);
    assert.deepEqual(await deciders((await box.idleRun()).runId, same), ['human', 'human']);
  });

  it('settles with an `always` the same requests that already wait', async () => {
    const wants = (key, text) => ({ emit: { type: 'approvalWanted', key, action: 'act', arguments: text } });
    const runId = await box.startStandIn([{ ask: 'same' }]);
    const first = await next(runId);
    const { vendor } = await box.keeperOfRun(runId);
    for (const step of [wants('b', 'other'), wants('c', 'same')]) vendor.emit(step.emit);
    await until('all three wait', async () => (await list(runId)).length === 3);
    await always(first);
    assert.deepEqual(
      (await list(runId)).map(({ decidedBy }) => decidedBy),
      ['human', null, 'rule'],
    );
  });

  it('refuses `always` to a model, with a denial, and after a plain approval', async () => {
    box.useStandIn({ approver: 'leader' });
    const leader = await box.connect({ role: 'leader', instanceId: 'leader' });
    const { runId } = await leader.call('run/start', { adapter: 'standIn', prompt: '[{"ask":"may I"}]' });
    const { approvalId } = await next(runId);
    const params = { approvalId, decision: 'approve', always: true };
    await assert.rejects(leader.call('approval/decide', { ...params, decidedBy: 'human' }), /only a person/);
    await assert.rejects(box.call('approval/decide', { ...params, decidedBy: 'model' }), /only a person/);
    await assert.rejects(box.call('approval/decide', { ...params, decision: 'deny' }), /only with/);
    await leader.call('approval/decide', { approvalId, decision: 'approve' });
    await assert.rejects(always({ approvalId }), /was already approved/);
  });

  it('denies, or fails the run, for a request that no rule allows if nobody is there', async () => {
    allow('npm test');
    const steps = [runs('npm test'), runs('rm -rf x')];
    const denying = await box.startStandIn(steps, { onApproval: 'deny' });
    await box.answerOf(denying);
    assert.match(box.logged('answer').join('\n'), /^approve .*\ndeny Nobody is there/);

    const failing = await box.startStandIn(steps, { onApproval: 'fail' });
    const { reason } = await box.runWhen(failing, 'it fails', ({ state }) => state === 'failed');
    assert.equal(reason, 'it needs an approval, and --on-approval is fail: $ rm -rf x');
    for (const runId of [denying, failing]) assert.deepEqual(await box.events(runId, 'runAttentionEvent'), []);
  });
});
