import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { sandbox, until } from './support/sandbox.js';

describe('what a command says it did', () => {
  let box;
  beforeEach(async () => {
    box = await sandbox();
    box.useStandIn();
  });

  /** Runs a shell line that can call `crewd`. */
  const shell = (line, env = box.envWithCrewd()) =>
    new Promise((resolve) =>
      execFile('bash', ['-c', line], { cwd: box.repository, env }, (error, stdout, stderr) =>
        resolve({ status: error?.code ?? 0, stdout, stderr }),
      ),
    );
  const failure = async (...args) => {
    const { status, stdout } = await box.crewd([...args, '--json']);
    return { status, ...JSON.parse(stdout) };
  };
  const theRun = async () => (await box.call('run/list')).runs.at(-1);

  /** Makes each new workspace wait in a prepare step until `release('go')`. */
  function holdPreparation() {
    const command = 'touch $HOME/preparing; while [ ! -f $HOME/go ]; do sleep 0.1; done';
    box.useStandIn({}, { workspace: { defaultMode: 'isolated', prepare: [{ name: 'wait', command }] } });
    return () => until('it prepares', () => existsSync(join(box.home, 'preparing')));
  }

  /** Does `work` while the daemon is suspended. */
  async function whileFrozen(work) {
    const pid = box.daemonPid();
    process.kill(pid, 'SIGSTOP');
    return work().finally(() => process.kill(pid, 'SIGCONT'));
  }

  describe('on Ctrl-C', () => {
    async function interruptTwice(command) {
      let stderr = '';
      command.stderr.on('data', (text) => (stderr += text));
      const ended = once(command, 'close');
      command.kill('SIGINT');
      await until('it says so', () => stderr.includes('cancelling the run'));
      command.kill('SIGINT');
      await ended;
    }

    for (const [daemon, around] of [
      ['that answers', (work) => work()],
      ['that is frozen', whileFrozen],
    ]) {
      it(`twice during a prepare step, with a daemon ${daemon}: the run is cancelled, and gets no prompt`, async () => {
        const isPreparing = holdPreparation();
        const command = box.start(['run', 'standIn', 'do the job'], { stdio: ['ignore', 'ignore', 'pipe'] });
        await isPreparing();
        await around(() => interruptTwice(command));
        const { runId, leaseId } = await theRun();
        await until(
          'its workspace is gone',
          async () => (await box.call('workspace/get', { leaseId })).state === 'released',
        );
        assert.deepEqual([(await box.json('show', runId)).state, box.logged('env')], ['cancelled', []]);
      });
    }
  });

  it('on Ctrl-C, once, during a prepare step: says that the run did not start, and nothing else', async () => {
    const isPreparing = holdPreparation();
    const command = box.start(['run', 'standIn', 'do the job'], { stdio: ['ignore', 'ignore', 'pipe'] });
    let stderr = '';
    command.stderr.on('data', (text) => (stderr += text));
    await isPreparing();
    command.kill('SIGINT');
    assert.equal((await once(command, 'close'))[0], 1);
    assert.match(
      stderr,
      /cancelling the run\n(run \w+ is starting\n)?crewd: run \S+ did not start: cancelled by the operator\nNo prompt was sent.*\n$/,
    );
  });

  it('says that a result is not the answer to the last message, and that a silent daemon is waited for', async () => {
    const { runId } = await box.idleRun();
    await box.json('send', runId, JSON.stringify([{ until: 'never' }]));
    const command = box.start(['wait', runId], { stdio: ['ignore', 'ignore', 'pipe'] });
    let stderr = '';
    command.stderr.on('data', (text) => (stderr += text));
    await box.runWhen(runId, 'it works', ({ state }) => state === 'working');
    await whileFrozen(() => until('it says so', () => /does not answer|has not answered/.test(stderr)));
    await box.json('cancel', runId);
    const { stdout, stderr: warning } = await box.crewd(['result', runId]);
    assert.deepEqual([stdout, /this is turn 1; the last message has no answer/.test(warning)], ['echo: hello\n', true]);
  });

  describe('with --timeout', () => {
    it('during a prepare step: exits 124 with the id, and the run goes on', async () => {
      const isPreparing = holdPreparation();
      await box.connect();
      const { status, runId, timedOut, error } = await failure('run', 'standIn', 'hello', '--timeout', '4');
      assert.deepEqual([status, timedOut, error.data.code], [124, true, 'timed_out']);
      await isPreparing();
      box.release('go');
      assert.equal((await box.json('wait', runId)).resultText, 'echo: hello');
    });

    it('with a frozen daemon, or with no end to its input: exits 124, and has sent nothing', async () => {
      const { runId } = await box.idleRun();
      const commands = [
        ['run', 'standIn', 'hello'],
        ['wait', runId],
        ['send', runId, 'more', '--wait'],
      ];
      const results = await whileFrozen(() => Promise.all(commands.map((args) => failure(...args, '--timeout', '1'))));
      assert.deepEqual(
        results.map(({ status }) => status),
        [124, 124, 124],
      );
      const reading = box.start(['run', 'standIn', '--prompt-file', '-', '--timeout', '1'], {
        stdio: ['pipe', 'ignore', 'ignore'],
      });
      assert.equal((await once(reading, 'exit'))[0], 124);
      assert.deepEqual([(await theRun()).runId, box.logged('prompt')], [runId, ['hello']]);
    });
  });

  it('does not take a frozen daemon for none', async () => {
    await box.connect();
    const results = await whileFrozen(() => Promise.all([failure('status'), failure('runs')]));
    for (const { status, error } of results) assert.deepEqual([status, error.data.code], [1, 'daemon_unresponsive']);
  });

  it('fails when its output is full, cut short or closed, and still finishes the run', async () => {
    const env = box.envWithCrewd();
    const full = await shell('crewd run standIn hello > /dev/full', env);
    assert.deepEqual([full.status, (await theRun()).state], [1, 'succeeded']);
    assert.match(full.stderr, /output could not be written: ENOSPC/);
    assert.equal((await shell(`trap '' XFSZ; ulimit -f 1; crewd schema > ${box.root}/schema`, env)).status, 1);
    const closed = await shell('set -o pipefail; crewd run standIn again | true', env);
    assert.deepEqual([closed.status, (await theRun()).state], [141, 'succeeded']);
  });

  it('prints every failure as JSON, with its code', async () => {
    const quota = JSON.stringify([{ emit: { type: 'turnEnded', outcome: 'quota' } }]);
    const { runId } = await box.json('run', 'standIn', 'hello');
    const kept = await box.json('run', 'standIn', 'hello', '--keep');
    const failures = {
      no_display: ['reopen', kept.runId],
      not_found: ['show', 'zzzz'],
      bad_usage: ['runs', '--nope'],
      run_ended: ['finish', runId],
      no_workspace: ['diff', runId],
      file_unusable: ['send', runId, '--prompt-file', 'absent'],
      quota_exhausted: ['run', 'standIn', quota],
      turn_unreadable: ['run', 'standIn', '[{"emit":"throw"}]'],
      no_daemon: ['status', '--state-dir', join(box.root, 'other')],
    };
    for (const [code, args] of Object.entries(failures)) {
      const { status, error } = await failure(...args);
      assert.deepEqual(
        [status, error.data.code, typeof error.code, typeof error.data.remedy],
        [1, code, 'number', 'string'],
      );
    }
    const ends = (await box.call('run/list')).runs.slice(2).map(({ state, reason }) => `${state}: ${reason}`);
    assert.match(ends.join('\n'), /^failed: .*quota ran out.*--continue.*\nfailed: .*plugin .* failed in interpret/);
  });

  it('reports a live conformance run as skipped when vendors are disabled, with no directory set', async () => {
    const env = { CREW_DISABLE_VENDOR_CLI: '1' };
    const { status, stdout } = await box.crewd(['conformance', '--live', '--adapter', 'claude'], { env });
    assert.deepEqual(
      [status, new Set(JSON.parse(stdout)[0].scenarios.map(({ outcome }) => outcome))],
      [0, new Set(['skipped'])],
    );
  });

  it("ends the doctor's report by telling what stops work from what is only absent", async () => {
    const lastLine = async () => {
      const { status, stdout } = await box.crewd(['doctor']);
      return `${status} ${stdout.trimEnd().split('\n').at(-1)}`;
    };
    assert.match(
      await lastLine(),
      /^1 Nothing stops work\. Only absent: adapter_claude_available, .*display_available\.$/,
    );
    box.useStandIn({ bin: '/nowhere/vendor' });
    assert.match(await lastLine(), /^1 Stops work: adapter_standIn_available\. Only absent: /);
    box.configure({});
    assert.match(await lastLine(), /^1 Stops work: no vendor is available\./);
  });
});
