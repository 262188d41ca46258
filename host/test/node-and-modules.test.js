import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import fs, { chmodSync, copyFileSync, constants, rmSync, statSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { join } from 'node:path';
import { mock } from 'node:test';
import { requireSpawnHelper } from '../dist/system/native-modules.js';
import { requireCompatibleSqlite } from '../dist/system/native-modules.js';
import { CREWD, sandbox } from './support/sandbox.js';

describe("node-pty's helper for macOS", () => {
  let helper;
  beforeEach(async () => {
    const box = await sandbox();
    helper = box.write(join(box.root, 'spawn-helper'), '');
  });

  /** As for a file of root's. The tests may themselves run as root. */
  function withoutChmod(work) {
    mock.method(fs, 'chmodSync', () => {
      throw Object.assign(new Error('not permitted'), { code: 'EPERM' });
    });
    syncBuiltinESMExports();
    try {
      work();
    } finally {
      mock.restoreAll();
      syncBuiltinESMExports();
    }
  }

  it('is made executable by its owner', () => {
    requireSpawnHelper(helper);
    assert.equal(statSync(helper).mode & 0o777, 0o755);
  });

  it("is named, with a remedy that is enough, when it is another user's", () => {
    const named = { message: /spawn-helper is not executable.*EPERM/, remedy: `Run \`sudo chmod 755 ${helper}\`.` };
    assert.throws(() => withoutChmod(() => requireSpawnHelper(helper)), named);
    chmodSync(helper, 0o755);
    withoutChmod(() => requireSpawnHelper(helper));
  });
});

describe('a build of better-sqlite3 that some versions of Node abort with', () => {
  it('is refused on those versions only, naming the version to update to', async () => {
    const box = await sandbox();
    const faulty = box.write('faulty.node', '\0_ZN4node28RemoveEnvironmentCleanupHookEPN2v87IsolateEPFvPvES3_\0');
    const sound = box.write('sound.node', '\0_ZN4node25AddEnvironmentCleanupHookEPN2v87IsolateEPFvPvES3_\0');
    for (const version of ['24.16.0', '24.21.0'])
      assert.throws(() => requireCompatibleSqlite(() => faulty, version), { remedy: /^Update Node to 24\.22 / });
    for (const version of ['22.23.2', '24.22.0', '26.4.0']) requireCompatibleSqlite(() => faulty, version);
    requireCompatibleSqlite(() => sound, '24.21.0');
  });
});

describe('a daemon whose Node has been deleted by an upgrade', () => {
  async function startWithDoomedNode(env) {
    const box = await sandbox();
    box.useStandIn();
    const node = join(box.root, 'node');
    copyFileSync(process.execPath, node, constants.COPYFILE_FICLONE);
    spawn(node, [CREWD[1], 'serve', '--config', join(box.home, '.omp/crew.json')], {
      cwd: box.repository,
      env: { ...box.env, ...env },
      stdio: 'ignore',
    });
    assert.equal((await box.crewd(['status', '--wait-seconds', '60'])).status, 0);
    rmSync(node);
    return box;
  }

  it('starts workers and their tools with the Node on its PATH', async () => {
    const box = await startWithDoomedNode();
    await box.use((await box.idleRun()).runId, 'crew_task');
  });

  it('says so if its PATH has no other, with a remedy that works', async () => {
    const box = await startWithDoomedNode({ PATH: '/nowhere' });
    assert.match(await box.refusal('run', 'standIn', 'hello'), /the daemon's Node, \S+, is gone.*`crewd restart`/);
    assert.equal((await box.crewd(['restart'])).status, 0);
    assert.equal((await box.json('run', 'standIn', 'hello')).resultText, 'echo: hello');
  });
});
