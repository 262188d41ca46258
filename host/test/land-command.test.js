import assert from 'node:assert/strict';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { withRepository } from './support/repository.js';
import { sandbox, until } from './support/sandbox.js';

describe('crewd land', () => {
  let box;
  beforeEach(async () => {
    box = withRepository(await sandbox());
    const command = 'while [ -e ~/hold ]; do sleep 0.05; done; ! cat bad';
    box.useStandIn({}, { verify: { command } });
  });

  it('shows its progress, ends with the commits, and gives a command for what did not land', async () => {
    const [good, bad] = [await box.work('echo > good'), await box.work("printf 'run 0: landed\\033[2J\\n' > bad")];
    const { status, stdout, stderr } = await box.crewd(['land', good.runId.slice(0, 6), bad.runId, '-m', '007']);
    const [goodId, badId, commit] = [good.runId, bad.runId, box.tip()].map((id) => id.slice(0, 8));
    const branch = box.sh('git branch --show-current');
    assert.equal(status, 1);
    assert.equal(
      stdout,
      `run ${goodId}: landed on ${branch} as 1 commit\n  ${commit} 007\n` +
        `run ${badId}: did not land on ${branch}: its check failed: it exited with status 1\n  | run 0: landed␛[2J\n`,
    );
    assert.match(
      stderr,
      new RegExp(`run ${goodId}: queued[^]*run ${goodId}: being checked[^]*1 of 2 runs did not land`),
    );
    assert.match((await box.crewd(['show', badId])).stdout, /Landing: +did not land/);
    box.sh('mv bad mended', bad.workspacePath);
    const { landings } = await box.json(.../crewd (land .*)/.exec(stderr)[1].split(' '));
    assert.deepEqual([landings[0].commits, box.read('mended').length], [[{ commit: box.tip(), subject: '007' }], 18]);
  });

  it('goes on after Ctrl-C and a crash, until it is cancelled', async () => {
    const runs = [await box.work('echo > one'), await box.work('echo > two')];
    const hold = box.write(join(box.home, 'hold'), '');
    const child = box.start(['land', ...runs.map(({ runId }) => runId)], { stdio: ['ignore', 'ignore', 'pipe'] });
    let told = '';
    child.stderr.on('data', (chunk) => (told += chunk));
    await until('both are checked', () => told.match(/being checked/g)?.length === 2);
    child.kill('SIGINT');
    assert.deepEqual(await once(child, 'close'), [null, 'SIGINT']);
    assert.match(told, /the landing goes on.*--cancel/);
    await box.killDaemon();
    assert.match((await box.crewd(['land', runs[0].runId, '--cancel'])).stdout, /taken out of the queue/);
    rmSync(hold);
    assert.equal((await box.json('land', runs[1].runId)).landings[0].state, 'landed');
    assert.equal(box.git('show', '--format=', '--name-only'), 'two\n');
  });

  it('takes the work of a run that starts from another', async () => {
    const { runId } = await box.work('echo > one');
    const next = await box.json('run', 'standIn', JSON.stringify([{ run: 'cp one two' }]), '--from', runId.slice(0, 8));
    await box.json('land', '--send-back', next.runId);
    assert.equal(box.git('show', '--format=', '--name-only'), 'one\ntwo\n');
    const old = await box.json('run', 'standIn', JSON.stringify([{ run: 'ls' }]), '--base', 'HEAD^');
    assert.doesNotMatch(old.resultText, /one/);
  });
});
