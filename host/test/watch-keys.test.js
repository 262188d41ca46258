import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { CREWD, requireProgram, tool, until } from './support/sandbox.js';
import { twoRepositories } from './support/ui.js';

describe('the keys of crewd runs --watch, in tmux', () => {
  requireProgram('tmux');
  let box, shop;
  const tmux = (...args) =>
    execFileSync('tmux', ['-u', '-S', join(box.root, 'tmux'), '-f', '/dev/null', ...args], {
      env: box.env,
      cwd: box.repository,
      encoding: 'utf8',
    });
  const press = (...keys) => tmux('send-keys', '-t', '%0', ...keys);
  const screen = (pane = '%0') => tmux('capture-pane', '-p', '-t', pane);
  const shows = (pattern, pane) =>
    until(`the pane shows ${pattern}`, () => pattern.test(screen(pane))).catch((error) => {
      throw new Error(`${error.message}:\n${screen(pane)}`);
    });
  const open = (...command) => tmux('new-session', '-d', '-x', '120', '-y', '30', ...command);

  beforeEach(async () => ([box, shop] = await twoRepositories()));
  afterEach(() => tmux('kill-server'));

  it('selects, approves, denies and answers in every repository, and takes no pasted text for keys', async () => {
    const asking = await shop.startStandIn([tool('crew_ask_policy', { question: 'Which colour?' })], {
      title: 'Paint',
    });
    await shop.attention(asking, 'question');
    await box.attention(
      await box.startStandIn([{ ask: 'make \u001b[2J \u202eclean' }, { ask: 'rm -r src' }], { title: 'Tidy' }),
      'approval',
    );
    open(...CREWD, 'runs', '--watch', '--all');
    await shows(/2 waiting for you[^]*^> .*repo.*Tidy[^]*^ {2}.*shop.*Paint/m);
    tmux('set-buffer', 'ay');
    tmux('paste-buffer', '-p', '-t', '%0');
    press('a');
    await shows(/Approve this for run \w+ \(Tidy\)\?\n.*make ␛\[2J ‹U\+202E›clean/);
    assert.deepEqual(box.logged('answer'), []);
    press('y');
    await shows(/approval: .*rm -r src[^]*^approved/m);
    press('d');
    await shows(/Deny this/);
    press('Keep that', 'Enter');
    await until('both are decided', () => box.logged('answer').length === 2);
    assert.match(box.logged('answer').join('|'), /^approve[^|]*\|deny.*Keep that/);

    await shows(/1 waiting for you[^]*Paint[^]*^> .*Tidy[^]*^denied/m);
    press('Up', 'r');
    await shows(/Answer: .*\n.*Which colour/);
    press('Green', 'Enter');
    await until('the worker hears it', () => box.logged('prompt').some((text) => text.endsWith('Green')));
    await shows(/0 waiting for you/);
  });

  it('shows the log and the diff, attaches and comes back, lands, and shows a refusal', async () => {
    const { runId } = await box.openWork('echo fresh > new.txt', { title: 'Add a file' });
    open(...CREWD, 'runs', '--watch');
    await shows(/^> .*Add a file/m);
    for (const [key, pattern] of [
      ['l', /The log of[^]*echo: hello/],
      ['v', /The changes of[^]*new.txt[^]*^\+fresh/m],
    ]) {
      press(key);
      await shows(pattern);
      press('q');
      await shows(/^Runs: 1 in all/);
    }
    press('Enter', 'Enter');
    await shows(/^-{40}/m);
    press('typed', 'Enter');
    await until('the worker has it', () => box.logged('ended').includes('typed'));
    press('C-]');
    await shows(/^Runs: 1 in all[^]*^> .*done/m);
    assert.equal(box.sh(`pgrep -fc '[a]ttach ${runId}' || true`), '0');

    press('L');
    await shows(/^Land: run/);
    press('n');
    await shows(/^Runs: 1 in all/);
    assert.deepEqual((await box.call('landing/list', { runId })).landings, []);
    box.git('config', 'user.name', '');
    press('L', 'y');
    await shows(/That failed[^]*git config/);
    box.git('config', '--unset', 'user.name');
    press('q', 'L', 'y');
    await shows(/^> .* landed/m);
    assert.equal(box.read('new.txt'), 'fresh\n');
  });

  it('opens in a pane of its own with --pane, and says so where there is no display', async () => {
    await shop.idleRun({ title: 'Elsewhere' });
    open('cat');
    const env = { TMUX: `${join(box.root, 'tmux')},${tmux('display', '-p', '#{pid}').trim()},0`, TMUX_PANE: '%0' };
    const { stdout, stderr } = await box.crewd(['runs', '--watch', '--all', '--pane', '--json'], { env });
    assert.equal(stderr, '');
    await shows(/^> .*Elsewhere/m, JSON.parse(stdout).paneRef);
    assert.match(await box.refusal('runs', '--watch', '--pane'), /no display can open a pane/);
  });
});
