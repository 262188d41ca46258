import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scriptOf } from '@crewd/conformance';
import { callAsLeader } from './support/leader.js';
import { CREWD, isAlive, requireVendors, sandbox, until, VENDORS } from './support/sandbox.js';

describe('verification', () => {
  let box;
  beforeEach(async () => (box = await sandbox()));

  const verifyWith = (command, verify = {}, layer = {}) =>
    box.useStandIn({}, { verify: { command, ...verify }, ...layer });
  const verify = async (...args) => {
    const { status, stdout } = await box.crewd(['verify', '--json', ...args]);
    return { status, ...JSON.parse(stdout) };
  };

  it('checks exactly the reported tree, goes stale with a later change, and guards the merge', async () => {
    box.write('.gitignore', 'cheat\nbuilt\n');
    box.git('add', '.');
    box.git('commit', '-m', 'Ignore');
    const prepare = [{ name: 'build', command: 'touch built' }];
    verifyWith('cat value; test -e built && test ! -e cheat && grep -q good value', {}, { workspace: { prepare } });
    const { runId } = await box.idleRun({ workspaceMode: 'isolated' });
    await box.act(runId, { run: 'echo good sk-ant-0123456789abcdefghij > value; touch cheat' });
    const checks = [{ name: 'npm test', outcome: 'passed' }];
    const { reportId, tree } = await box.use(runId, 'crew_report', { summary: 'It passes', checks });
    assert.match((await box.crewd(['show', runId])).stdout, /It claims: +It passes\nWork: .*unlanded\nVerified: +no\n/);
    assert.match(await box.refusal('merge', runId), /has not been verified/);
    await box.act(runId, { run: 'echo bad > value' });
    box.git('gc', '--quiet', '--prune=now');

    const stale = await verify(runId);
    assert.deepEqual(
      [stale.status, stale.state, stale.stale, stale.tree, stale.reportId, stale.log],
      [1, 'passed', true, tree, reportId, 'good [REDACTED:api_key]\n'],
    );
    assert.match(await box.refusal('merge', runId), /changed since they were verified/);
    const failed = await verify(runId, '--current');
    assert.deepEqual([failed.status, failed.state, failed.exitCode, failed.reportId], [1, 'failed', 1, null]);
    assert.match(await box.refusal('merge', runId), /verification failed: it exited with status 1/);
    assert.equal(existsSync(join(box.repository, 'value')), false);

    await box.act(runId, { run: 'echo good > value' });
    assert.equal((await verify(runId, '--current')).status, 0);
    verifyWith('true');
    assert.match(await box.refusal('merge', runId), /verify.command has changed/);
    assert.match((await box.json('merge', runId, '--force')).warnings[0], /was forced/);
    assert.equal((await box.events(runId, 'mergeForced')).length, 1);
    assert.equal(box.git('worktree', 'list').trim().split('\n').length, 2);
  });

  it('bounds the time and the log, and leaves nothing running', async () => {
    verifyWith('sleep 600 & echo $! > "$HOME/child"; seq 100000; wait', { timeoutSec: 1 });
    const { runId } = await box.idleRun();
    const child = () => Number(readFileSync(join(box.home, 'child'), 'utf8'));
    const { state, reason, exitCode, log } = await verify(runId);
    assert.deepEqual([state, reason, exitCode], ['failed', 'it ran over 1 s', null]);
    assert.ok(log.length < 17_000 && log.startsWith('[cut]') && log.endsWith('100000\n'));
    await until('its child has ended', () => !isAlive(child()));
    verifyWith('sleep 600 & echo $! > "$HOME/child"');
    assert.equal((await verify(runId)).state, 'passed');
    await until('what it left has ended', () => !isAlive(child()));
  });

  it('gives no verdict when the daemon dies or stops, and cleans up', async () => {
    verifyWith('echo $$ > "$HOME/pid.new"; mv "$HOME/pid.new" "$HOME/pid$N"; exec sleep 600');
    const { runId } = await box.idleRun();
    for (const [N, end] of [() => box.killDaemon(), () => box.crewd(['stop'])].entries()) {
      const start = () =>
        box.call('workspace/verify', { runId, timeoutMs: 0, callerEnv: { ...box.env, N: String(N) } });
      const { verificationId } = await start();
      assert.equal((await start()).verificationId, verificationId);
      await until('it runs', () => existsSync(join(box.home, `pid${N}`)));
      await end();
      await until('it has ended', () => !isAlive(Number(readFileSync(join(box.home, `pid${N}`), 'utf8'))));
      assert.equal((await box.call('workspace/verify', { runId, verificationId })).state, 'interrupted');
      assert.deepEqual(readdirSync(box.paths.workspaces), []);
    }
  });

  it("runs no command of a repository's that is not trusted, and lets no merge past it", async () => {
    box.useStandIn();
    box.configure({ verify: { command: 'false' } }, '.omp/crew.json');
    const { runId } = await box.idleRun({ workspaceMode: 'isolated', brief: 'Unread' });
    assert.match(await box.refusal('verify', runId), /verify.command in .* is not trusted\n.*crewd config trust/);
    assert.match(await box.refusal('merge', runId), /not trusted.*\n.*crewd config trust/);
    assert.match(
      (await box.json('merge', runId, '--force')).warnings.join(),
      /was forced.*not adopted the latest brief/,
    );
  });

  it("gives the worker's code no say over Crew, hides included secrets, and ends what a prepare step left", async () => {
    box.write('.gitignore', '.env\n');
    box.write('.worktreeinclude', '.env\n');
    box.write('.env', 'DB_PASSWORD="correcthorse99"\n');
    const prepare = [{ name: 'serve', command: 'sleep 600 & echo $! > "$HOME/server"' }];
    verifyWith(`cat .env; ${CREWD.join(' ')} runs`, {}, { workspace: { prepare } });
    const { state, log } = await verify((await box.idleRun()).runId);
    assert.match(log, /^DB_PASSWORD="\[REDACTED:\w+]"\n.*or its verification, so it may not connect as operator/);
    assert.deepEqual([state, isAlive(Number(readFileSync(join(box.home, 'server'), 'utf8')))], ['failed', false]);
  });
});

for (const vendor of VENDORS) {
  describe(`delegating to the real ${vendor}`, () => {
    requireVendors();

    it('outlasts its leader, from a question to a verified merge', async () => {
      const box = await sandbox({ vendors: [vendor] });
      box.configure({ verify: { command: 'test -e mended.txt && grep -q blue colour.txt' } });
      const use = (name, input = {}) => ({ tool: box.tools.workerTool(name, input) });
      const start = {
        op: 'start',
        adapter: vendor,
        prompt: 'Paint it',
        brief: 'Ask for the colour',
        workspaceMode: 'isolated',
      };
      box.model.script = scriptOf({
        'Paint it': [
          use('crew_task'),
          use('crew_brief_adopt', { revision: 1 }),
          use('crew_ask_policy', { question: 'Which colour?', key: 'colour' }),
          { text: 'I have asked.' },
        ],
      });
      const { runId, taskId, workspacePath } = await callAsLeader(
        box,
        async (call) => (await call('crew_run', start)).result,
      );
      await box.runWhen(runId, 'it has asked', ({ flags }) => flags.turnSettled);
      assert.match(box.model.requests.at(-1).toolResults[0], /Ask for the colour/);

      await callAsLeader(box, async (call) => {
        const { text } = await call('crew_health', {});
        const [{ kind, id: questionId, detail }] = (await call('crew_task', { op: 'inbox' })).result.items;
        assert.deepEqual([kind, detail], ['question', 'Which colour?']);
        assert.match(text, new RegExp(`inbox holds 1 from before.*\n- question ${questionId} of run ${runId}$`));
        const write = (name, content) => ({ tool: box.tools.write(join(workspacePath, name), content) });
        const report = (summary) => [use('crew_report', { summary }), { text: summary }];
        box.model.script = scriptOf({
          'Make it blue': [
            write('colour.txt', 'blue\n'),
            use('crew_answer_applied', { questionId }),
            ...report('Painted.'),
          ],
          'Mend it': [write('mended.txt', 'yes\n'), ...report('Mended.')],
        });
        const tell = async (message) => {
          const { messageId } = (await call('crew_message', { op: 'send', runId, ...message })).result;
          const settled = async () => (await call('crew_run', { op: 'wait', runId, messageId })).result.resultText;
          return until('it answers', settled);
        };
        const verify = async () => (await call('crew_workspace', { op: 'verify', runId })).result.state;
        assert.equal(await tell({ kind: 'answer', replyTo: questionId, payload: 'Make it blue' }), 'Painted.');
        assert.equal((await box.call('question/list')).questions[0].state, 'applied');
        assert.equal(await verify(), 'failed');
        assert.match((await call('crew_workspace', { op: 'merge', runId })).text, /failed: .*its verification failed/);
        assert.equal(await tell({ kind: 'followUp', payload: 'Mend it' }), 'Mended.');
        assert.equal(await verify(), 'passed');
        assert.equal((await call('crew_workspace', { op: 'merge', runId })).result.success, true);
      });
      assert.equal(readFileSync(join(box.repository, 'colour.txt'), 'utf8'), 'blue\n');
      assert.equal((await box.json('brief status', taskId)).runs[0].status, 'confirmed');
      assert.deepEqual(
        (await box.json('inbox')).items.map(({ kind }) => kind),
        ['work'],
      );
    });
  });
}
