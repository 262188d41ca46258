import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import plugin from '@crewd/display-terminal';
import { checkAwkwardPaths } from '../../../host/test/support/displays.js';
import { sandbox, until } from '../../../host/test/support/sandbox.js';

describe('display-terminal', () => {
  let box;
  beforeEach(async () => {
    box = await sandbox();
    box.useStandIn();
  });
  const onPath = (env) => ({ ...box.env, PATH: `${box.home}:${box.env.PATH}`, ...env });

  describe('with the real xterm under Xvfb', () => {
    let xvfb;
    let desktop;
    before(function () {
      if (existsSync('/usr/bin/Xvfb') && existsSync('/usr/bin/xterm')) return;
      console.log('      skipped: it needs the xvfb and xterm packages');
      this.skip();
    });
    beforeEach(async () => {
      xvfb = spawn('Xvfb', ['-displayfd', '1', '-nolisten', 'tcp', '-noreset'], {
        stdio: ['ignore', 'pipe', 'ignore'],
      });
      const [number] = await once(xvfb.stdout, 'data');
      symlinkSync('/usr/bin/xterm', join(box.home, 'x-terminal-emulator'));
      desktop = onPath({ DISPLAY: `:${String(number).trim()}` });
    });
    afterEach(async () => {
      xvfb.kill();
      await once(xvfb, 'exit');
    });
    const xterms = () =>
      box.processes().filter((pid) => /x-terminal/.test(execFileSync('ps', ['-o', 'args=', '-p', pid]).toString()));

    it('opens a window on the worker, and closes it when the run succeeds', async () => {
      const runId = await box.startStandIn('hello', { callerEnv: desktop });
      const { pane } = await box.json('show', runId);
      assert.deepEqual([pane.backend, pane.placement], ['terminal', 'window']);
      await until("the worker has xterm's size", () => String(box.logged('size').at(-1)) === '80,24');
      assert.equal(xterms().length, 1);
      await box.json('wait', runId);
      await box.json('finish', runId);
      await until('the window is gone', () => box.processes().length === 1);
      assert.equal(existsSync(`/tmp/${pane.paneRef}`), false);
    });

    it('opens awkward paths, and runs nothing in them', () => checkAwkwardPaths(plugin, box, desktop));

    it('lets the run go on hidden when the terminal cannot open', async () => {
      const runId = await box.startStandIn('hello', { callerEnv: { ...desktop, DISPLAY: 'unix/:' } });
      assert.equal((await box.json('wait', runId)).resultText, 'echo: hello');
      assert.match(
        (await box.payloads(runId, 'paneDowngraded'))[0].reason,
        /terminal: .*x-terminal-emulator exited with status/,
      );
    });
  });

  // Stand-ins that log their arguments and run the last. They show the choice and the fallback, not the real programs.
  for (const [program, marker, value, calls] of [
    ['gnome-terminal', 'GNOME_TERMINAL_SCREEN', 's', ['--tab --']],
    ['wezterm', 'WEZTERM_PANE', '0', ['cli spawn --']],
    ['ghostty', 'TERM_PROGRAM', 'ghostty', ['-e']],
    ['kitty', 'KITTY_WINDOW_ID', '1', ['@ launch --type=tab --keep-focus', '--detach']],
  ]) {
    it(`uses ${program} when the caller is inside it`, async () => {
      const log = join(box.root, 'calls');
      const source = `#!/bin/sh\necho "$@" >> ${log}\n[ "$1" = @ ] && exit 1\nfor last; do :; done\nexec "$last"\n`;
      chmodSync(box.write(join(box.home, program), source), 0o755);
      const env = onPath({ WAYLAND_DISPLAY: 'none', [String(marker)]: value });
      await checkAwkwardPaths(plugin, box, env);
      assert.deepEqual(
        readFileSync(log, 'utf8')
          .trim()
          .split('\n')
          .map((line) => line.replace(/ \S+$/, '')),
        calls,
      );
    });
  }
});
