import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { reconfigure } from '../support/machines.js';
import { statesOf, withPlans } from '../support/plans.js';
import { gate, requireVendors, sandbox, until } from '../support/sandbox.js';
import { requireSshd, sshHost } from '../support/sshd.js';

const SECRET = 'only-on-the-laptop-4f1c9a';
const AWKWARD = `it's a "dir" $(touch pwned) \`touch pwned\``;

describe('machines behind sshd', () => {
  requireSshd();
  requireVendors();

  it('land a plan of real vendors once, through cut links and killed daemons, and get no secret', async () => {
    const box = withPlans(await sandbox());
    const repository = join(box.root, AWKWARD);
    renameSync(box.repository, repository);
    Object.assign(box, { repository });
    Object.assign(box.env, { MY_API_TOKEN: SECRET, ANTHROPIC_API_KEY: SECRET, LC_SECRET: SECRET });
    box.commit({ [`${AWKWARD}/file`]: '' });
    const [asked, held] = [[], { one: gate(), two: gate() }];
    const scriptFor =
      (vendor, name) =>
      ({ prompt, step, toolResults }) => {
        const [id] = /(?<=Write )task-\w+/.exec(prompt) ?? [];
        const tools = hosts[name].toolsOf(vendor);
        if (!id) return { text: 'A title' };
        if (step === 0) return { tool: tools.workerTool('crew_task', {}) };
        const [, workspace] = /"workspacePath":"([^"]+)"/.exec(toolResults[0].replaceAll('\\"', '"'));
        if (step > 1) return { text: 'Written.' };
        asked.push(id);
        return { tool: tools.write(join(workspace, `${id} $(touch pwned)`), `${name}\n`), after: held[name] };
      };
    const hosts = {};
    for (const [name, vendor] of [
      ['one', 'claude'],
      ['two', 'codex'],
    ]) {
      hosts[name] = await sshHost(box, name, { vendors: [vendor], script: scriptFor(vendor, name) });
      const prepare = [{ name: 'wait', command: 'touch ~/preparing; while [ -e ~/hold ]; do sleep 0.1; done' }];
      hosts[name].configure({ limits: { maxConcurrentWorkers: 1 }, workspace: { prepare } });
      const added = await box.crewd(['machine', 'add', name, `ssh://${name}`]);
      assert.match(
        added.stdout,
        /ok +Node[^]*ok +git[^]*ok +Crew: \S+, with 1 places[^]*ok +Claude Code/,
        added.stderr,
      );
    }
    const { one, two } = hosts;
    const lostOn = (name) =>
      until(`${name} is lost`, async () =>
        (await box.inbox()).some(({ kind, machine }) => kind === 'unreachable' && machine === name),
      );
    const tasks = ['a', 'b', 'c', 'd', 'e', 'f'].map((letter, index) => ({
      id: letter,
      prompt: `Write task-${letter}`,
      ...(index % 2 ? { adapter: 'codex', on: 'two' } : { adapter: 'claude', on: ['one'] }),
      after: index > 3 ? ['a', 'b'] : [],
    }));
    two.write(two.at('hold'), '');
    await box.submit(tasks);

    // During a start.
    await until('the second host prepares', () => existsSync(two.at('preparing')));
    two.cut();
    await lostOn('two');
    rmSync(two.at('hold'));
    two.mend();
    // In the middle of a turn, and then each side's daemon.
    await until('both are at work', () => asked.length === 2);
    assert.equal(one.signIns(), 1);
    for (const host of [one, two]) {
      const environments = host.processes().map((pid) => readFileSync(`/proc/${pid}/environ`, 'utf8'));
      assert.ok(environments.some((text) => text.includes('CREW_RUN_ID=')) && !environments.join().includes(SECRET));
    }
    one.cut();
    await lostOn('one');
    held.one.open();
    await one.killDaemon();
    await box.killDaemon();
    one.mend();
    await box.call('plan/resume', { name: 'units', callerEnv: box.env });
    await box.planWhen({ a: 'landed' });
    // During a fetch.
    two.stallNextFetch();
    held.two.open();
    await until('the fetch has begun', () => existsSync(two.at('fetching')));
    two.cut();
    await lostOn('two');
    rmSync(two.at('fetching'));
    await two.killDaemon();
    two.mend();

    const plan = await box.settled({ timeoutMs: 240_000 });
    assert.deepEqual(Object.values(statesOf(plan)), Array(6).fill('landed'), JSON.stringify(plan));
    const ids = tasks.map(({ id }) => `task-${id}`);
    assert.deepEqual(
      [asked.toSorted((a, b) => a.localeCompare(b)), box.subjects('main..crew/units').toSorted()],
      [ids, ids.map((id) => `Write ${id}`)],
    );
    assert.deepEqual(
      ids.map((id) => box.onBranch(`${id} $(touch pwned)`).trim()),
      ['one', 'two', 'one', 'two', 'one', 'two'],
    );
    assert.deepEqual(
      plan.tasks.map(({ runIds }) => runIds.length),
      Array(6).fill(1),
    );
    assert.equal(spawnSync('grep', ['-rlF', SECRET, one.root, two.root], { encoding: 'utf8' }).stdout, '');
    assert.equal(execFileSync('find', [box.root, one.root, two.root, '-name', 'pwned'], { encoding: 'utf8' }), '');
  });

  it('are refused with a host key that is not known, and nothing asks or is stored', async () => {
    const box = await sandbox();
    await sshHost(box, 'stranger', { isKnown: false });
    const said = await box.refusal('machine', 'add', 'stranger', 'ssh://stranger');
    assert.match(said, /Host key verification failed[^]*`ssh stranger true` must work with no question/);
    assert.deepEqual(
      [(await box.json('machine list')).machines, existsSync(join(box.home, '.ssh/known_hosts'))],
      [[], false],
    );
    reconfigure(box, () => ({ machines: { odd: { url: 'ssh://-oProxyCommand=touch pwned' } } }));
    assert.match(await box.refusal('machine', 'check', 'odd'), /the URL of odd cannot be used: write it as ssh:/);
  });
});
