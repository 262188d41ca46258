import assert from 'node:assert/strict';
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { requireVendors, sandbox, until } from './support/sandbox.js';
import { crewdInTerminal } from './support/terminal.js';

/** As a plain terminal, the kitty keyboard protocol and xterm's modifyOtherKeys send it. */
const CTRL_Z = ['\x1a', '\x1b[122;5u', '\x1b[27;5;122~'];
/** Vendors turn bracketed paste off as they give up their terminal, and on as they take it back. */
const [PASTE_OFF, PASTE_ON] = ['\x1b[?2004l', '\x1b[?2004h'];
const DETACH = '\x1d';

describe('a worker that a person suspends', () => {
  for (const signal of ['SIGTSTP', 'SIGSTOP']) {
    it(`goes on under a wrapper, after a rebound key that sends ${signal}`, async () => {
      const box = await sandbox();
      const wrapper = box.write(join(box.home, 'wrapper'), `#!/bin/sh\n'${process.execPath}' "$@"\nexit $?\n`);
      chmodSync(wrapper, 0o755);
      box.useStandIn({ bin: wrapper, extraArgs: ['--suspend-with', signal] });
      const { runId } = await box.idleRun();
      const pane = crewdInTerminal(box, ['attach', runId]);
      await pane.shows(/^> /m);
      pane.type('\x02');
      await until('it is continued', () => box.logged('continued').length > 0);
      assert.equal(await box.act(runId, { say: 'still here' }), 'still here');
      pane.type(DETACH);
      await pane.exited;
    });
  }

  // The first sends itself SIGTSTP, as Codex and Copilot do. The second sends SIGSTOP.
  for (const vendor of ['claude', 'omp']) {
    describe(`the real ${vendor}`, () => {
      requireVendors();

      it('is redrawn after Ctrl-Z in each encoding, and takes the next prompt', async () => {
        const script = { 'Stand by': { text: 'Ready.' }, 'Still there': { text: 'Yes.' } };
        const box = await sandbox({ vendors: [vendor], script });
        const { runId } = await box.json('run', vendor, 'Stand by', '--keep');
        const pane = crewdInTerminal(box, ['attach', runId]);
        await pane.shows(/Ready\./);
        let output;
        pane.pty.onData((data) => (output += data));
        for (const key of CTRL_Z) {
          output = '';
          pane.type(key);
          await until(
            `it is back after ${JSON.stringify(key)}`,
            () => output.includes(PASTE_OFF) && output.lastIndexOf(PASTE_ON) > output.lastIndexOf(PASTE_OFF),
          );
          await pane.shows(/Ready\./);
        }
        assert.equal((await box.json('send', runId, '--wait', 'Still there?')).resultText, 'Yes.');
        pane.type(DETACH);
        await pane.exited;
      });
    });
  }
});
