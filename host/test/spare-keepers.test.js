import assert from 'node:assert/strict';
import { findKeepers } from '../dist/core/sessions/keepers.js';
import { isAlive, sandbox, until } from './support/sandbox.js';

describe('a spare keeper', () => {
  it('takes the next launch, starts no vendor before that, and ends with its daemon', async () => {
    const box = await sandbox();
    box.useStandIn();
    const used = [];
    const launch = async () => used[used.push(box.keeperOf((await box.idleRun()).pid)) - 1];
    const spare = () => until('there is a spare', () => findKeepers(box.paths).find((pid) => !used.includes(pid)));
    await launch();
    const first = await spare();
    assert.equal(box.logged('env').length, 1);
    assert.equal(await launch(), first);

    const killed = await spare();
    process.kill(killed, 'SIGKILL');
    await until('it is dead', () => !isAlive(killed));
    assert.notEqual(await launch(), killed);

    const last = await spare();
    await box.killDaemon();
    await until('the spare has ended', () => !isAlive(last));
    assert.deepEqual([used.every(isAlive), (await box.call('runtime/status')).activeRuns], [true, 3]);
  });
});
