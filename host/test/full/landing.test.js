import assert from 'node:assert/strict';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { withRepository } from '../support/repository.js';
import { meanwhile, requireVendors, sandbox, until } from '../support/sandbox.js';

const CHECK =
  'for file in *.use; do [ ! -e "$file" ] || grep -qx "$(cat "$file")" names || { echo "$file uses an unknown name"; exit 1; }; done';

/** Two edit one line; one renames what another starts to use. Each vendor has one of them sent back. */
const TASKS = [
  ['codex', 'echo red > colour'],
  ['claude', 'echo fortnight > names'],
  ['codex', 'echo > c'],
  ['claude', 'echo blue > colour'],
  ['codex', 'echo week > calendar.use'],
  ['claude', 'echo > f && git add f && git commit -qm "Add f"'],
  ['codex', 'echo > g'],
  ['claude', 'echo > h'],
];

describe('landing with the real Claude Code and Codex', () => {
  requireVendors();
  let box;
  const approveAll = async () => {
    await sleep(100);
    for (const { approvalId } of (await box.call('approval/list', { pending: true })).approvals)
      await box.call('approval/decide', { approvalId, decision: 'approve' });
  };
  const run = async (...args) => JSON.parse(await succeed('run', '--json', ...args));
  const succeed = async (...args) => {
    const { status, stdout, stderr } = await meanwhile(approveAll, box.crewd(args));
    assert.equal(status, 0, stdout + stderr);
    return stdout.trim();
  };

  beforeEach(async () => {
    box = withRepository(await sandbox({ vendors: ['claude', 'codex'] }));
    box.model.script = ({ prompt, step }) => {
      const [, vendor, command] =
        /^As (\w+), run: (.*)/m.exec(prompt) ??
        (/conflict:\n- colour/.test(prompt) ? ['', 'claude', "sed -i '/^[<=>]/d' colour"] : undefined) ??
        (/calendar.use uses an unknown name/.test(prompt) ? ['', 'codex', 'cp names calendar.use'] : []);
      return step === 0 && command ? { tool: box.toolsOf(vendor).shell(command, 'max') } : { text: 'Done.' };
    };
    box.configure({
      verify: { command: `touch ~/begun; while [ -e ~/hold ]; do sleep 0.1; done; ${CHECK}` },
    });
    box.commit({ colour: 'green\n', names: 'week\n' });
  });

  it('lands eight runs at once, of which two conflict and two fail together, while the person commits', async () => {
    const runIds = [];
    for (const [index, [vendor, command]] of TASKS.entries()) {
      // Some stay open, and the others must be continued.
      const flags = ['--workspace', 'isolated', ...(index % 3 === 0 ? ['--keep'] : [])];
      runIds.push((await run(vendor, `As ${vendor}, run: ${command}`, ...flags)).runId);
    }
    const hold = box.write(join(box.home, 'hold'), '');
    const landing = succeed('land', ...runIds, '--send-back');
    await until('a check has begun', () => existsSync(join(box.home, 'begun')));
    box.commit({ mine: '' }, 'Mine');
    rmSync(hold);
    assert.equal((await landing).match(/: landed on/g).length, 8);
    assert.deepEqual(
      [box.read('colour'), box.read('calendar.use'), box.status(), box.leftovers()],
      ['red\nblue\n', 'fortnight\n', '', []],
    );
    assert.equal(box.subjects().filter((subject) => ['Mine', 'Add f'].includes(subject)).length, 2);

    const moves = box.git('reflog', '--grep-reflog=crew: land', '--format=%H').trim().split('\n');
    assert.equal(moves.length, 8);
    box.git('clone', '--quiet', '.', '../again');
    for (const commit of moves) box.sh(`git checkout -q ${commit}; ${CHECK}`, join(box.root, 'again'));

    // The author of a landed run can be reached the next day.
    for (const index of [3, 4]) {
      const [vendor] = TASKS[index];
      const { runId } = await run(vendor, `As ${vendor}, run: cp colour ${vendor}`, '--continue', runIds[index]);
      assert.ok(JSON.stringify(box.model.requests.at(-1)).includes(TASKS[index][1]), 'it remembers its task');
      await succeed('land', runId);
      assert.equal(box.read(vendor), 'red\nblue\n');
    }
  });

  it('lands the work of a Codex whose sandbox keeps it from committing', async () => {
    box.configure({});
    const command = 'echo > new; git add new && git commit -qm Mine; echo $? > status';
    const { runId, workspacePath } = await run('codex', `As codex, run: ${command}`, '--workspace', 'isolated');
    assert.notEqual(readFileSync(join(workspacePath, 'status'), 'utf8'), '0\n');
    await succeed('land', runId);
    assert.equal(box.git('show', '--format=', '--name-only'), 'new\nstatus\n');
  });
});
