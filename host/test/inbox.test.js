import assert from 'node:assert/strict';
import { sandbox, tool, until } from './support/sandbox.js';

describe('the inbox', () => {
  let box;
  beforeEach(async () => {
    box = await sandbox();
    box.useStandIn();
  });

  const items = async () => (await box.call('inbox/list')).items;
  const ask = (question, key) => tool('crew_ask_policy', { question, key });

  it('lists each thing that is owed with a command that settles it, and reading closes nothing', async () => {
    const limits = { maxConcurrentWorkers: 8 };
    const start = (steps, settings = {}, more = {}) => {
      box.useStandIn(settings, { limits: { ...limits, ...more } });
      return box.startStandIn(steps);
    };
    const lost = await start('swallowed', { extraArgs: ['--swallow-prompts'] });
    await start([{ until: 'never' }], {}, { inactivityTimeoutSec: 1 });
    const dialog = await start('held', { extraArgs: ['--dialog-at-start', 'Do you agree?'] });
    await start([{ emit: { type: 'subagentStarted', id: 'helper' } }], { subagents: 'quarantine' });
    const help = tool('crew_request_child', { reason: 'Too much' });
    await start([ask('One?'), ask('Two?'), help, tool('crew_report', { summary: 'Done' }), { ask: 'a deletion' }]);
    await until('nine are owed', async () => (await items()).length === 9);
    const owed = await items();
    const kinds = 'approval childRequest dialog quarantine question question report timeout unknownDelivery';
    assert.deepEqual(owed.map(({ kind }) => kind).toSorted(), kinds.split(' '));
    assert.ok(owed.find(({ runId }) => runId === lost).ageSeconds >= 8);
    const { stdout } = await box.crewd(['inbox']);
    assert.match(stdout, /^question \w{8} of run \w{8}, \d+s old \(.*\)\n {2}One\?\n {2}`crewd answer \w{8} TEXT`$/m);
    assert.match(stdout, /unverified; it claims: Done/);

    const lead = (instanceId) => box.connect({ role: 'leader', instanceId });
    const [first, second] = [await lead('first'), await lead('second')];
    const caughtUp = async (leader) => (await leader.call('inbox/catchUp', {})).items.length;
    assert.deepEqual([await caughtUp(first), await caughtUp(first), await caughtUp(second)], [9, 0, 9]);
    await box.killDaemon();
    assert.equal(await caughtUp(await lead('first')), 0);

    assert.match(await box.refusal('dismiss', dialog), /\(dialog\) cannot be dismissed\nUse `crewd attach/);
    for (const { commands } of owed.filter(({ kind }) => kind !== 'dialog')) {
      await box.json(
        ...commands
          .find((command) => !command.includes('verify'))
          .split(' ')
          .slice(1),
      );
    }
    assert.deepEqual(
      (await items()).map(({ kind }) => kind),
      ['dialog'],
    );
    assert.equal((await box.events(undefined, 'workerTimeout')).length, 1);
  });

  it('keeps the questions of a worker that died, and passes them to the run that continues it', async () => {
    box.useStandIn({}, { retention: { maxRuns: 1 } });
    const runId = await box.startStandIn([ask('Left or right?'), ask('Up or down?'), { exit: 3 }]);
    await box.runWhen(runId, 'it fails', ({ state }) => state === 'failed');
    await box.json('run', 'standIn', 'another');
    assert.equal((await box.json('clean')).runsPruned, 0);
    const continued = await box.json(...(await items())[0].commands[0].split(' ').slice(1));
    await box.json('answer', (await items())[0].id, 'Left');
    assert.deepEqual(
      (await items()).map((item) => [item.runId, item.detail]),
      [[continued.runId, 'Up or down?']],
    );
  });
});

describe("a task's context", () => {
  it('stays small beside a 45 KB report and 45 questions, and names every one of them', async () => {
    const box = await sandbox();
    box.useStandIn({}, { verify: { command: 'true' } });
    const { taskId } = await box.call('task/upsert', { title: 'Große Aufgabe', brief: 'The brief. '.repeat(900) });
    const asks = Array.from({ length: 45 }, (_, n) => tool('crew_ask_policy', { question: `問題 ${n} `.repeat(40) }));
    const summary = `Line\nOpen decisions: 0\n${'0123456789'.repeat(4500)}`;
    // Two workers, since one may write only 30 times a minute.
    const [one, two] = [await box.idleRun({ taskId, workspaceMode: 'isolated' }), await box.idleRun({ taskId })];
    await box.act(
      one.runId,
      ...asks.slice(0, 22),
      tool('crew_report', { summary }),
      tool('crew_note', { text: 'Mind the gap' }),
    );
    await box.act(two.runId, ...asks.slice(22));
    await box.json('verify', one.runId);
    const ids = (await box.call('question/list')).questions.map(({ questionId }) => questionId);
    assert.equal(ids.length, 45);
    const printed = async (...flags) => (await box.crewd(['context', taskId, ...flags])).stdout;
    for (const flags of [[], ['--json'], ['--role', 'worker'], ['--role', 'reviewer'], ['--max-chars', '1']]) {
      const text = await printed(...flags);
      assert.ok(Buffer.byteLength(text) < 4000, text);
      assert.deepEqual(
        ids.filter((id) => !text.includes(id)),
        [],
      );
      assert.match(text, /Left out: \d+ entries, \d+ characters/);
    }
    const whole = await box.json('context', taskId, '--max-chars', '0');
    assert.deepEqual(whole.omitted, { entries: 0, chars: 0 });
    assert.ok(whole.text.includes('0123456789'.repeat(4500)));
    assert.deepEqual(whole.text.match(/^Open decisions.*/gm), ['Open decisions: 45']);
    assert.match((await box.use(two.runId, 'crew_context')).text, /The brief[^]*Mind the gap/);

    const { cursor } = await box.json('context', taskId);
    await box.idleRun();
    for (const flags of [[], ['--json']]) {
      const text = await printed('--since', cursor, ...flags);
      assert.ok(Buffer.byteLength(text) < 300 && text.includes('Nothing new'), text);
    }
    box.write(`${one.workspacePath}/edited`, '');
    assert.match(await printed('--since', cursor), /passed, STALE/);
    await box.json('note', taskId, 'Ship on Monday');
    const news = await printed('--since', cursor);
    assert.match(news, /operator: Ship on Monday/);
    assert.doesNotMatch(news, /Mind the gap|問題/);
    assert.match(await box.refusal('context', taskId, '--since', '999999-abcdef'), /not from this journal/);
  });
});
