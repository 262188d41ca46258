import assert from 'node:assert/strict';
import { existsSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { isAlive, meanwhile, sandbox, until } from './support/sandbox.js';

describe('backup and restore', () => {
  let box, run, file;
  beforeEach(async () => {
    box = await sandbox();
    box.useStandIn();
    run = await box.idleRun({ brief: 'The brief', workspaceMode: 'isolated' });
    await box.act(run.runId, { run: 'echo precious > work.txt' });
    await box.json('diff', run.runId);
    file = join(box.root, 'one.crewbackup');
  });

  it("restores at another path what a busy daemon had, and leaves that daemon's workers and workspaces alone", async () => {
    await box.json('project add', '.', '--name', 'shop');
    const client = await box.connect();
    const note = () => client.call('task/note', { taskId: run.taskId, text: 'More' });
    const { events, missing } = await meanwhile(note, box.json('backup', '--output', file));
    assert.deepEqual([missing, statSync(file).mode & 0o777], [[], 0o600]);

    const other = await sandbox();
    other.useStandIn();
    assert.equal((await other.json('restore', file)).events, events);
    const withoutProject = (all) => all.slice(0, events).map((envelope) => ({ ...envelope, projectId: null }));
    assert.deepEqual(withoutProject(await other.events()), withoutProject(await box.events()));
    assert.equal((await other.json('brief show', run.runId)).text, 'The brief');
    const [{ artifactId }] = (await other.call('artifact/list')).artifacts;
    assert.match(atob((await other.call('artifact/fetch', { artifactId })).contentBase64), /\+precious/);
    assert.equal((await other.json('show', run.runId, '--project', 'shop')).state, 'lost');
    assert.match(await other.refusal('release', run.runId), /is released/);
    await other.json('audit check', '--replay');

    assert.ok(isAlive(run.pid) && existsSync(join(run.workspacePath, 'work.txt')));
    assert.equal(await box.act(run.runId, { say: 'still here' }), 'still here');
  });

  it('overwrites nothing unasked, and in place keeps the workspace and lets the run go on', async () => {
    await box.json('backup', '--output', file);
    assert.match(await box.refusal('backup', '--output', file), /already exists/);
    assert.match(await box.refusal('restore', file, '--force'), /a daemon serves/);
    await box.json('note', run.runId, 'After the backup');
    await box.killDaemon();
    assert.match(await box.refusal('restore', file, '--force'), new RegExp(`kill ${box.keeperOf(run.pid)}\``));
    await box.json('runs');
    await box.crewd(['stop']);
    assert.match(await box.refusal('restore', file), /already has records/);
    const { replaced } = await box.json('restore', file, '--force');
    assert.ok(readFileSync(replaced).includes('After the backup'));
    assert.deepEqual(await box.events(undefined, 'noteAdded'), []);
    assert.equal(await box.act(run.runId, { run: 'cat work.txt' }), 'precious\n');
  });

  it('deletes no workspace that was still being made at the backup, and shares no session with its original', async () => {
    const shared = await box.idleRun();
    box.useStandIn(
      {},
      { workspace: { prepare: [{ name: 'wait', command: 'touch ~/begun; until [ -e ~/go ]; do sleep 0.05; done' }] } },
    );
    const starting = box.idleRun({ workspaceMode: 'isolated', callerEnv: box.env });
    await until('it is being prepared', () => existsSync(join(box.home, 'begun')));
    await box.json('backup', '--output', file);
    box.release('go');
    const made = box.write(join((await starting).workspacePath, 'made'), 'since the backup');

    const elsewhere = ['--state-dir', join(box.root, 'other')];
    await box.json('restore', file, ...elsewhere);
    assert.equal((await box.json('show', shared.runId, ...elsewhere)).state, 'lost');
    for (const place of [elsewhere, []]) await box.crewd(['stop', ...place]);
    await box.json('restore', file, '--force');
    await box.json('runs');
    assert.ok(existsSync(made));
  });

  it('refuses a backup that is damaged, cut short, newer or something else, and changes nothing', async () => {
    await box.json('backup', '--output', file);
    await box.crewd(['stop']);
    const [good, journal] = [readFileSync(file), readFileSync(box.paths.database)];
    const edited = (sql) => () => new Sqlite(file).exec(sql).close();
    for (const [spoil, complaint] of [
      [
        () => writeFileSync(file, good.toString('latin1').replace('+precious', '+previous'), 'latin1'),
        /artifacts.* is damaged/,
      ],
      [() => writeFileSync(file, good.subarray(0, good.length / 2)), /malformed/],
      [() => writeFileSync(file, journal), /no backup of Crew/],
      [() => writeFileSync(file, 'Some text'), /not a database/],
      [edited('PRAGMA user_version = 2'), /newer crewd/],
      [edited("UPDATE manifest SET json = replace(json, 'briefs/', '../')"), /manifest is damaged/],
    ]) {
      writeFileSync(file, good);
      spoil();
      assert.match(await box.refusal('restore', file, '--force'), complaint);
      assert.ok(readFileSync(box.paths.database).equals(journal));
    }
  });

  it('names what was already missing, and notices tables that have left their events', async () => {
    renameSync(box.paths.briefs, join(box.root, 'briefs'));
    assert.match(await box.refusal('backup', '--output', file), /briefs\/\w+ was already missing/);
    assert.ok(existsSync(file));
    await box.crewd(['stop']);
    new Sqlite(box.paths.database).exec("UPDATE runs SET record = json_set(record, '$.turns', 9)").close();
    assert.match(await box.refusal('audit', 'check', '--replay'), /its runs differ from a replay/);
  });
});
