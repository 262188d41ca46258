import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import plugin from '@crewd/display-tmux';
import { until } from '../../../host/test/support/sandbox.js';

describe("display-tmux, against tmux's quirks", () => {
  const display = plugin();
  let root, env, pid;
  const tmux = (...args) =>
    execFileSync('tmux', ['-u', '-S', join(root, 'socket'), '-f', '/dev/null', ...args], {
      env: { PATH: process.env.PATH, HOME: root },
      encoding: 'utf8',
    }).trimEnd();
  const open = (script, { cwd = root, title = 'title' } = {}) =>
    display.open({ env, cwd, argv: ['/bin/sh', '-c', script], status: { runId: 'run', title }, placement: null });

  before(function () {
    if (spawnSync('tmux', ['-V']).status === 0) return;
    console.log('      skipped: it needs tmux');
    this.skip();
  });
  beforeEach(() => {
    root = realpathSync(mkdtempSync(join(tmpdir(), 'crew-tmux-')));
    pid = Number(tmux('new-session', '-d', '-x', '200', '-y', '50', '-P', '-F', '#{pid}', 'cat'));
    env = { PATH: process.env.PATH, TMUX: `${join(root, 'socket')},${pid},0`, TMUX_PANE: '%0' };
  });
  afterEach(() => {
    process.kill(pid, 'SIGCONT');
    tmux('kill-server');
    rmSync(root, { recursive: true });
  });

  it('does not take a stuck server for a closed pane', async () => {
    const pane = await open('cat');
    process.kill(pid, 'SIGSTOP');
    await assert.rejects(display.isOpen(pane), /tmux did not answer/);
  });

  it('closes a pane that remain-on-exit has kept', async () => {
    tmux('set-option', '-g', 'remain-on-exit', 'on');
    const pane = await open('exit');
    await until('its program has ended', async () => !(await display.isOpen(pane)));
    await display.close(pane);
    assert.equal(tmux('list-panes', '-a', '-F', '#{pane_id}'), '%0');
  });

  it('keeps a directory and a title that look like a style, or are not ASCII', async () => {
    const title = 'é #[a] ##[b] #c';
    const [cwd, seen] = [join(root, title), join(root, 'seen')];
    mkdirSync(cwd);
    const pane = await open(`pwd > ${seen}; cat`, { cwd, title });
    assert.equal(await until('it runs', () => existsSync(seen) && readFileSync(seen, 'utf8')), `${cwd}\n`);
    assert.equal(await display.rehearsal.titleOf(pane), title);
  });

  it('passes over a directory named tmux on the PATH', async () => {
    mkdirSync(join(root, 'tmux'));
    assert.equal((await display.probe({ env: { ...env, PATH: `${root}:${env.PATH}` } })).available, true);
  });
});
