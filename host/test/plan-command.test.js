import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { killedPlan } from './support/killed-plan.js';
import { callAsLeader } from './support/leader.js';
import { statesOf, withPlans } from './support/plans.js';
import { sandbox, until } from './support/sandbox.js';
import { crewdInTerminal } from './support/terminal.js';

const SECRET = 'a-very-private-value-0123456789';
const doing = (id, steps, more) => ({ id, title: `Do ${id}`, prompt: JSON.stringify(steps), ...more });
const touch = (id, more) => doing(id, [{ run: `touch ${id}` }], more);
const HELD = [doing('a', [{ mark: 'begun' }, { until: 'go' }, { run: 'touch a' }]), touch('b', { after: ['a'] })];

describe('crewd plan', () => {
  let box;
  const fileOf = (tasks) => box.write('../units.yaml', stringify({ defaults: { adapter: 'stand-in' }, tasks }));
  const begun = () => until('a task has begun', () => readdirSync(box.home).includes('begun'));
  beforeEach(async () => (box = withPlans(await sandbox())));

  it('shows the order, then each step in a line, and ends with what landed and what needs a person', async () => {
    const candidates = { candidates: ['stand-in', 'other'] };
    const file = fileOf([
      touch('b', { after: 'a' }),
      touch('a'),
      doing('bad', [{ exit: 3 }]),
      doing('c', [{ run: 'touch c' }, { say: 'Mine\x1b[2J' }], candidates),
    ]);
    assert.match(
      (await box.crewd(['plan', 'run', file, '--dry-run'])).stdout,
      /^ROUND.*\n1 +a +standIn +Do a\n[^]*\n2 +b +standIn +a +Do b\n.*would land 4 tasks on crew\/units/,
    );
    const { status, stdout, stderr } = await box.crewd(['plan', 'run', file]);
    assert.match(
      stderr,
      /^a: running: standIn in run \w{8}\n[^]*^a: landing\n[^]*^a: landed as \w{8}\n[^]*^b: running/m,
    );
    assert.match(
      stdout,
      /needs you: 2 of 4 tasks landed on crew\/units. Its cost is unknown.\n\nFor you:\n {2}bad: the worker exited with status 3\n.*resume units[^]*`crewd compare units\/c`/,
    );
    assert.equal(status, 1);
    assert.match((await box.crewd(['inbox'])).stdout, /^plan task, \w+ old \(units\/bad: Do bad\)\n {2}it failed/m);

    const compared = (await box.crewd(['compare', 'c'])).stdout;
    assert.match(
      compared,
      /^(\w{8}) +other +done +1 file, \+0 -0 +not run +unknown +\d+s$[^]*^\1 \(other\):\n {2}Mine␛\[2J$/m,
    );
    assert.match(
      (await box.crewd(['pick', 'c.other'])).stdout,
      /the plan goes on with it.*\n {2}run \w+: its work is saved as refs/,
    );
    await box.planWhen({ c: 'landed' });
    assert.deepEqual(statesOf(await box.json('plan cancel', file, 'bad')), {
      b: 'landed',
      a: 'landed',
      bad: 'cancelled',
      c: 'landed',
    });
    assert.match((await box.crewd(['plan', 'status'])).stdout, /^units +failed +\w+ +crew\/units$/m);
  });

  it('has a live table on a terminal, which Ctrl-C leaves while the plan goes on', async () => {
    const waiting = Array.from({ length: 20 }, (_, index) => doing(`later${index}`, [], { after: ['ask'] }));
    const terminal = crewdInTerminal(box, ['plan', 'run', fileOf([...waiting, doing('ask', [{ ask: 'to go on' }])])], {
      columns: 70,
      rows: 12,
    });
    await terminal.shows(
      /^units onto crew\/units: 1 needs you, 20 waiting.*\nTASK[^]*^ask +needs you +standIn.*\n {2}`crewd approve \w+` or .*\nand \d+ more/m,
    );
    assert.equal(terminal.text().match(/^TASK/gm).length, 1);
    terminal.type('\x03');
    await terminal.shows(/the plan goes on[^]*crewd\s*plan\s*cancel\s*units/);
    await terminal.exited;
    assert.doesNotMatch(terminal.text(), /^TASK/m);
    assert.equal((await box.json('plan cancel', 'units')).state, 'cancelled');
  });

  it("hands the submitter's environment over at a restart, and stores it nowhere", async () => {
    await box.call('runtime/status');
    await box.crewd(['plan', 'run', fileOf(HELD), '--detach'], { env: { STAND_IN_TOKEN: SECRET } });
    await begun();
    await box.json('restart');
    box.release('go');
    assert.deepEqual([(await box.settled()).state, box.logged('env').at(-1).STAND_IN_TOKEN], ['done', SECRET]);
    const files = readdirSync(box.paths.stateRoot, { recursive: true, withFileTypes: true }).filter((each) =>
      each.isFile(),
    );
    assert.deepEqual(
      files.filter(({ parentPath, name }) => readFileSync(join(parentPath, name), 'latin1').includes(SECRET)),
      [],
    );
  });

  it('after a crash lands what was at work, and holds the rest until it is resumed', async () => {
    await box.json('plan run', fileOf(HELD), '--detach');
    await begun();
    await box.killDaemon();
    assert.deepEqual(
      (await box.inbox()).map(({ detail }) => detail),
      ['it is held: the daemon died, and your environment is never stored'],
    );
    box.release('go');
    assert.deepEqual(statesOf(await box.settled()), { a: 'landed', b: 'waiting' });
    assert.deepEqual(await box.json('plan resume'), { plans: ['units'], runIds: [] });
    assert.equal((await box.settled()).state, 'done');
  });

  it('does not undo a stop of the daemon', async () => {
    const watching = box.crewd(['plan', 'run', fileOf(HELD)]);
    await begun();
    await box.crewd(['stop']);
    const { status, stdout } = await watching;
    assert.deepEqual([status, box.processes()], [1, []]);
    assert.match(stdout, /the daemon was stopped.*\n.*crewd plan resume units/);
  });

  it('lands each task exactly once, while its daemon is killed at random', () => killedPlan({ size: 12, seed: 1 }));

  it('is submitted and followed by a leader', async () => {
    await callAsLeader(box, async (call) => {
      const plan = { name: 'units', defaults: { adapter: 'stand-in' }, tasks: [touch('a', { review: null })] };
      assert.match(
        (await call('crew_task', { op: 'plan', ...plan, onto: 'main' })).text,
        /a leader may not land on main/,
      );
      await call('crew_task', { op: 'plan', ...plan });
      assert.equal((await call('crew_task', { op: 'planWait', name: 'units' })).result.state, 'done');
    });
    assert.deepEqual(box.subjects('main..crew/units'), ['Do a']);
  });
});

describe('crewd run --queue', () => {
  let box;
  const isQueued = () =>
    until('it is queued', async () => (await box.call('run/list')).runs.find(({ state }) => state === 'queued'));
  beforeEach(async () => {
    box = withPlans(await sandbox(), { limits: { maxConcurrentWorkers: 1 } });
    await box.runWhen(
      await box.startStandIn([{ until: 'go' }, { run: 'echo one > a' }], { workspaceMode: 'isolated', name: 'first' }),
      'it works',
      ({ turns }) => turns > 0,
    );
  });

  it('waits through a crash for the work that it is after, and gives its environment again', async () => {
    const waiting = box.crewd(['run', 'stand-in', '[{"run":"cat a; echo $STAND_IN_WORD"}]', '--after', 'first'], {
      env: { STAND_IN_WORD: 'two' },
    });
    await isQueued();
    assert.match((await box.crewd(['runs'])).stdout, /queued.*\n {2}it waits for the work of run first to land/);
    await box.killDaemon();
    box.release('go');
    await box.json('wait', 'first');
    await box.json('land', 'first');
    const { status, stdout, stderr } = await waiting;
    assert.deepEqual([status, stdout.trim()], [0, 'one\ntwo'], stderr);
    assert.match(stderr, /queued: it waits for the work[^]*crewd land/);
  });

  it('does not undo a stop of the daemon', async () => {
    const waiting = box.crewd(['run', 'stand-in', 'hello', '--queue']);
    const { runId } = await isQueued();
    await box.crewd(['stop']);
    assert.match((await waiting).stderr, /is still queued\n`crewd plan resume`/);
    assert.deepEqual(box.processes(), []);
    assert.deepEqual((await box.json('plan resume')).runIds, [runId]);
    assert.equal((await box.json('wait', runId)).resultText, 'echo: hello');
  });
});
