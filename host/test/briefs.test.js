import assert from 'node:assert/strict';
import { existsSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { sandbox, tool, until } from './support/sandbox.js';

describe('briefs', () => {
  let box;
  beforeEach(async () => {
    box = await sandbox();
    box.useStandIn();
  });

  it('keeps each revision exactly, outside the journal, and writes nothing for the same text', async () => {
    const first = 'Use sk-ant-0123456789abcdefghij.\r\n\u001b[31m';
    const started = await box.json('run', 'standIn', 'Begin', '--keep', '--brief-file', box.write('brief.md', first));
    assert.match(started.resultText, /^echo: Begin\s+Your task has a brief, at revision 1/);
    const { runId } = started;
    const second = await box.json('brief revise', runId.slice(0, 8), `${'long '.repeat(3276)}abc😀 end`);
    await until('it is told', () => box.logged('ended').length === 2);
    await box.runWhen(runId, 'it settles', ({ flags, turns }) => flags.turnSettled && turns === 2);
    const { length } = await box.events(undefined, 'briefRevised');
    const again = await box.json('brief revise', runId, (await box.json('brief show', runId)).text);
    assert.deepEqual([second.changed, again.changed, again.revision, length], [true, false, 2, 2]);
    assert.equal((await box.events(undefined, 'briefSubmitted')).length, 2);
    assert.equal((await box.crewd(['brief', 'show', runId, '--revision', '1'])).stdout, first);
    assert.doesNotMatch(JSON.stringify(await box.events()), /0123456789abcdefghij|long long/);
    assert.doesNotMatch((await box.json('context', runId, '--role', 'worker')).text, /0123456789abcdefghij/);

    assert.equal((await box.json('brief status', runId)).runs[0].status, 'submitted');
    const { brief } = await box.use(runId, 'crew_task');
    const rest = (await box.use(runId, 'crew_task', { offset: brief.nextOffset })).brief;
    assert.deepEqual([brief.text.slice(-3), rest.text, rest.nextOffset], ['abc', '😀 end', null]);
    const file = join(box.paths.briefs, second.sha256);
    assert.equal(statSync(file).mode & 0o777, 0o600);
    writeFileSync(file, 'tampered');
    assert.match(await box.refusal('brief', 'show', runId), /does not match its hash/);
    assert.match(await box.refusal('brief', 'show', runId, '--revision', '3'), /no revision 3\nIts latest is 2/);
    assert.match(await box.refusal('brief', 'revise', runId, ' '), /is empty/);
    const huge = box.write('huge.md', 'x'.repeat(300_000));
    assert.match(await box.refusal('brief', 'revise', runId, '--file', huge), /256 KiB/);
  });

  it("passes on a prepare step's note, and keeps its paths out of the patch", async () => {
    box.write('lock.txt', 'committed\n');
    box.write('.gitignore', 'ignored/\n');
    box.git('add', '.');
    box.git('commit', '-m', 'Add a lock');
    const command = 'mkdir .index ignored; echo db | tee .index/db ignored/db lock.txt';
    const prepare = [
      { name: 'index', command, note: 'Query .index first.', exclude: ['.index/', './lock.txt', 'ignored', 'absent'] },
      { name: 'broken', command: 'touch half; false', optional: true, note: 'Never told.', exclude: ['half'] },
    ];
    box.useStandIn({}, { workspace: { prepare } });
    const steps = JSON.stringify([{ run: 'touch work.txt; git add .index; git commit -qm index' }, tool('crew_task')]);
    const { runId, resultText, workspacePath } = await box.json('run', 'standIn', steps, '--workspace', 'isolated');
    assert.match(resultText, /"workspaceNotes":\["Query .index first."\]/);
    assert.equal(box.logged('prompt')[0], `${steps}\n\nAbout your workspace: Query .index first.`);
    const { summary, omitted, dirtyFileCount, untrackedFileCount } = await box.json('diff', runId);
    assert.deepEqual(
      [summary.split(',')[0], omitted, dirtyFileCount, untrackedFileCount],
      ['1 file changed', [], 0, 1],
    );
    assert.ok(existsSync(join(workspacePath, '.index/db')));
    box.write('lock.txt', 'newer\n');
    box.git('commit', '-am', 'Renew the lock');
    box.git('-C', workspacePath, 'checkout', 'lock.txt');
    box.git('-C', workspacePath, 'merge', '--no-edit', 'main');
    await box.json('merge', runId);
    assert.equal(box.git('status', '--short'), '?? work.txt\n');
    for (const path of ['../out', '/etc', '*.db', '.', 'a/../..']) {
      box.useStandIn({}, { workspace: { prepare: [{ ...prepare[0], exclude: [path] }] } });
      assert.match(await box.refusal('config', 'print'), /exclude\[0\] must be a path from the top/);
    }
  });
});
