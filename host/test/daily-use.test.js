import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { widthOf } from '../dist/core/commands/columns.js';
import { callAsLeader } from './support/leader.js';
import { withRepository } from './support/repository.js';
import { sandbox, until } from './support/sandbox.js';

describe('a day with several runs', () => {
  let box;
  beforeEach(async () => {
    box = withRepository(await sandbox());
    box.useStandIn();
  });
  const stdoutOf = async (...args) => (await box.crewd(args)).stdout;

  it('releases every landed and unchanged workspace with one command, and nothing else', async () => {
    const runs = {};
    for (const [name, script] of Object.entries({
      landed: 'echo > a',
      more: 'echo > b',
      unchanged: 'true',
      edited: 'true',
      nested: 'git init -q inner; echo > inner/f',
      unlanded: 'echo > c',
    }))
      runs[name] = await box.work(script, { name });
    runs.open = await box.openWork('true', { name: 'open' });
    await box.json('land', 'landed', 'more', '--keep');
    assert.match(await stdoutOf('runs'), /landed .*more: hello\n.*unchanged .*\n.*unchanged .*edited/);
    for (const name of ['more', 'edited']) box.sh('echo > since', runs[name].workspacePath);
    const there = () => Object.keys(runs).filter((name) => existsSync(runs[name].workspacePath));

    const { stdout, stderr } = await box.crewd(['release', '--landed', '--empty', '--dry-run']);
    assert.match(
      stdout + stderr,
      /^would release .*\(landed: hello\): landed\nwould release .*: unchanged\n.*\(open: hello\) is still open/,
    );
    assert.equal((await box.json('release', '--dry-run', 'edited', 'unlanded')).results.length, 2);
    assert.equal(there().length, 7);
    assert.equal((await box.json('release', '--landed', '--empty')).results.length, 2);
    assert.deepEqual(there(), ['more', 'edited', 'nested', 'unlanded', 'open']);
  });

  it('waits for, and ends, several runs', async () => {
    for (const name of ['slow', 'quick'])
      await box.json(
        'run',
        'standIn',
        JSON.stringify([...(name === 'slow' ? [{ until: 'go' }] : []), { say: `I am ${name}` }]),
        '--name',
        name,
        '--title',
        'T',
        '--detach',
      );
    assert.match(await stdoutOf('wait', 'slow', 'quick', '--any'), /^run \w{8} \(quick: T\)\n {2}I am quick\n$/);
    assert.equal((await box.crewd(['wait', 'slow', 'quick', '--timeout', '0'])).status, 124);
    box.release('go');
    assert.deepEqual(
      (await box.json('wait', 'slow', 'quick')).results
        .map(({ resultText }) => resultText)
        .toSorted((a, b) => a.localeCompare(b)),
      ['I am quick', 'I am slow'],
    );
    assert.match(await box.refusal('finish', 'quick', 'mistyped'), /no run has that name/);
    await box.json('finish', 'quick');
    const { status, stdout } = await box.crewd(['cancel', 'quick', 'slow', '--json']);
    assert.deepEqual(
      [status, JSON.parse(stdout).results.map(({ state, error }) => state ?? error.data.code)],
      [1, ['run_ended', 'cancelled']],
    );
  });

  it('prints a conversation across its runs, and follows it to its end', async () => {
    const call = { emit: { type: 'toolStarted', callId: 'one', name: 'Look', detail: 'at\nthis' } };
    await box.json(
      'run',
      'standIn',
      JSON.stringify([call, { say: 'First\n\nYou, 10:00\x1b[2J' }]),
      '--name',
      'talk',
      '--title',
      'Talk',
    );
    const { runId } = await box.json(
      'run',
      'standIn',
      JSON.stringify([{ ask: 'to go on' }, { say: 'Second' }]),
      '--continue',
      'talk',
      '--detach',
    );
    const child = box.start(['log', 'talk', '--follow'], { stdio: ['ignore', 'pipe', 'ignore'] });
    const closed = once(child, 'close');
    let text = '';
    child.stdout.on('data', (chunk) => (text += chunk));
    await until('it shows the request', () => text.includes('? asks'));
    await box.json('approve', (await box.attention(runId, 'approval')).approvalId);
    await box.json('wait', 'talk');
    assert.match(
      await stdoutOf('show', 'talk'),
      /Name: +talk\n[^]*State: +done \(open for another message\)[^]*Answer: +Second/,
    );
    await box.json('finish', 'talk');
    assert.deepEqual(await closed, [0, null]);
    assert.match(
      text,
      /^run \w+ \(talk: Talk\)\n\nYou, \d\d:\d\d\n[^]* {2}· Look at this\n\nstandIn, .*\n {2}First\n\n {2}You, 10:00␛\[2J\n[^]*\? approved by you[^]* {2}Second\n {2}- the run has ended/,
    );
    assert.equal(await stdoutOf('log', 'talk'), text);
  });

  it('works in a workspace', async () => {
    box.commit({ 'api/old name': 'text\n'.repeat(5), gone: 'x\n' });
    const cwd = join(box.repository, 'api');
    const start = (...flags) =>
      box.crewd(['run', 'standIn', '[{"run":"pwd"}]', '--workspace', 'isolated', ...flags], { cwd });
    assert.match((await start()).stderr, /`--dir \.` starts it in api/);
    const { stdout } = await start('--dir', '.', '--name', 'api');
    const path = (await stdoutOf('path', 'api')).trim();
    assert.ok(stdout.includes(`${path}/api\n`));
    const script = 'git mv "api/old name" api/new; rm gone; printf "\\0" > data; echo $CREW_PORT; exit 7';
    const executed = await box.crewd(['exec', 'api', '--', 'sh', '-c', script]);
    assert.deepEqual([executed.status, Number(executed.stdout)], [7, (await box.json('show', 'api')).port]);
    assert.equal((await box.crewd(['exec', 'api', '--', 'no-such-program'])).status, 127);
    assert.match(
      await stdoutOf('diff', 'api', '--stat'),
      /^renamed +\+0 -0 +api\/old name => api\/new\nadded +binary +data\ndeleted +\+0 -1 +gone\n3 files changed/,
    );
    assert.deepEqual(
      (await box.json('diff', 'api')).files.map((file) => file.path),
      ['api/new', 'data', 'gone'],
    );
  });

  it('lines up the cost of tasks whose titles have wide characters', async () => {
    const steps = [{ emit: { type: 'usage', key: 'a', usage: { inputTokens: 10, outputTokens: 1, costUsd: 1 } } }];
    for (const title of ['日本語'.repeat(20), 'Plain']) await box.idleRun({ title, prompt: JSON.stringify(steps) });
    const widths = (await stdoutOf('cost', '--by', 'task')).trim().split('\n').slice(1).map(widthOf);
    assert.deepEqual([widths.length, new Set(widths).size, widths[0] <= 80], [3, 1, true]);
  });

  it('adds piped text to a prompt when told to, and otherwise warns', () => {
    Object.assign(box.env, box.envWithCrewd());
    assert.match(
      box.sh(`echo the diff | crewd run standIn Review --prompt-file - --json 2>&1`),
      /"echo: Review\\n\\nthe diff/,
    );
    assert.match(box.sh(`echo the diff | crewd run standIn Review --json 2>&1`), /the piped input is ignored/);
  });

  it('gives a leader short rows with titles, and takes a name from it', async () => {
    await box.idleRun({ name: 'parser', prompt: 'Fix the parser' });
    await callAsLeader(box, async (call) => {
      const { text, result } = await call('crew_run', { op: 'list' });
      assert.deepEqual([result.runs[0].title, text.length < 500], ['Fix the parser', true]);
      assert.equal(
        (await call('crew_run', { op: 'result', runId: 'parser' })).result.resultText,
        'echo: Fix the parser',
      );
    });
  });
});
