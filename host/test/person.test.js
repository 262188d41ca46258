import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gate, requireVendors, sandbox, until, VENDORS } from './support/sandbox.js';
import { shareWorker } from './support/shared-worker.js';
import { crewdInTerminal } from './support/terminal.js';

/** What a person presses in each vendor. */
const KEYS = {
  claude: { interrupt: ['\x1b'], approve: [/Do you want to proceed/, '1'] },
  codex: { interrupt: ['\x1b[27u'], approve: [/Codex asks for approval[^]*touch made/, 'yes\r'] },
  copilot: { interrupt: ['\x1b', '\x1b'], armed: /again/i, isPasted: true, approve: [/Do you want to run/, '1'] },
  omp: { interrupt: ['\x1b'], approve: [/omp asks for approval[^]*touch made/, 'yes\r'] },
};

const DETACH = '\x1d';
const READING_MS = 1_500;
const echo = ({ prompt }) => ({ text: `Heard: ${prompt.trim()}` });

for (const vendor of VENDORS) {
  describe(`a person at the real ${vendor}`, () => {
    requireVendors();
    const keys = KEYS[vendor];
    let box;
    let runId;
    let payloads;
    let terminal;
    shareWorker(vendor, (worker) => {
      ({ box, runId, payloads } = worker);
      terminal = crewdInTerminal(box, ['attach', runId]);
    });
    afterEach(() => {
      terminal.type(DETACH);
      return terminal.exited;
    });

    /** Sends their half-typed draft, and gives the prompts that the model has had by the end of its turn. */
    async function finishDraft(turns) {
      // As a paste, because Codex takes an Enter straight after fast keys for part of one.
      terminal.type('\x1b[200~is\x1b[201~');
      await terminal.shows(/please fix this/);
      terminal.type('\r');
      await until('all is answered', async () => (await payloads('adapterTurnEvent')).length === turns);
      return box.model.requests.map(({ prompt }) => prompt.trim());
    }

    it(`keeps their draft, while a message ${keys.isPasted ? 'waits and says why' : 'goes past it'}`, async () => {
      box.model.script = echo;
      await terminal.shows(/Ready\./);
      terminal.type('please fix th');
      await terminal.shows(/please fix th/);
      await box.json('send', runId, 'Your status?');
      const turns = [
        ['please fix this', { cause: 'realUserTurn' }],
        ['Your status?', { cause: 'followUpMessage' }],
      ];
      if (keys.isPasted) {
        assert.match((await box.attention(runId, 'draft')).detail, /a message is waiting/);
        assert.deepEqual(box.model.requests, []);
      } else {
        assert.equal((await box.json('wait', runId, '--timeout', '30')).resultText, 'Heard: Your status?');
        turns.reverse();
      }
      assert.deepEqual(
        [await finishDraft(2), await payloads('runResumed')],
        [turns.map(([prompt]) => prompt), turns.map(([, cause]) => cause)],
      );
    });

    it('approves in the pane, and Crew follows', async () => {
      box.model.script = ({ step }) => (step === 0 ? { tool: box.tools.shell('touch made') } : { text: 'Made it.' });
      await box.json('send', runId, 'Make a file');
      await box.attention(runId, 'approval');
      await terminal.shows(keys.approve[0]);
      // A dialog drops the keys that come sooner than a person could have read it.
      await sleep(READING_MS);
      terminal.type(keys.approve[1]);
      const { resultText, attention } = await box.json('wait', runId, '--timeout', '20');
      await terminal.shows(/Made it/);
      const [{ decision, decidedBy }] = (await box.call('approval/list')).approvals;
      assert.deepEqual([resultText, attention, decision, decidedBy], ['Made it.', null, 'approve', 'human']);
      assert.ok(existsSync(join(box.repository, 'made')));
    });
  });
}

describe('a person at a real vendor', () => {
  requireVendors();

  for (const vendor of VENDORS) {
    it(`interrupts ${vendor} before its first output, and the next prompt is not glued to the old one`, async () => {
      const keys = KEYS[vendor];
      const box = await sandbox({ vendors: [vendor] });
      box.model.script = (request) => (/forever/.test(request.prompt) ? { after: gate() } : echo(request));
      const { runId } = await box.json('run', vendor, 'Think forever', '--detach');
      await box.runWhen(
        runId,
        'the model is asked',
        ({ state }) => state === 'working' && box.model.requests.length > 0,
      );
      const terminal = crewdInTerminal(box, ['attach', runId]);
      await terminal.shows(/Think forever/);
      for (const [index, key] of keys.interrupt.entries()) {
        if (index > 0) await terminal.shows(keys.armed);
        terminal.type(key);
      }
      assert.equal((await box.call('run/wait', { runId, timeoutMs: 20_000 })).outcome, 'interrupted');
      assert.equal(
        (await box.json('send', runId, 'Say two', '--wait', '--timeout', '20')).resultText,
        'Heard: Say two',
      );
    });
  }

  it('has their keys kept out of a message that is on its way into copilot', async () => {
    const box = await sandbox({ vendors: ['copilot'], script: echo });
    const { runId } = await box.json('run', 'copilot', 'Say one', '--keep');
    const terminal = crewdInTerminal(box, ['attach', runId]);
    await terminal.shows(/Heard: Say one/);
    await box.call('message/send', { runId, kind: 'followUp', payload: 'Say two' });
    await terminal.shows(/Say two/);
    terminal.type('X');
    assert.equal((await box.json('wait', runId, '--timeout', '30')).resultText, 'Heard: Say two');
    await terminal.shows(/┃\sX/);
  });

  it('is obeyed by copilot in a small pane', async () => {
    const box = await sandbox({ vendors: ['copilot'] });
    box.model.script = ({ step }) => (step < 2 ? { tool: box.tools.shell(`touch made-${step}`) } : { text: 'Done.' });
    const { runId } = await box.json('run', 'copilot', 'Make files', '--detach');
    const terminal = crewdInTerminal(box, ['attach', runId], { columns: 45, rows: 14 });
    await terminal.shows(/1\.\s*Yes/);
    for (const verb of ['deny', 'approve']) await box.json(verb, (await box.attention(runId, 'approval')).approvalId);
    await box.json('wait', runId, '--timeout', '30');
    assert.deepEqual(
      [0, 1].map((step) => existsSync(join(box.repository, `made-${step}`))),
      [false, true],
    );
  });

  it('gets from `crewd run` in an untrusted folder to the answer in one terminal', async () => {
    const box = await sandbox({ vendors: ['claude'], trusted: false, script: echo });
    const terminal = crewdInTerminal(box, ['run', 'claude', 'Say hello']);
    await terminal.shows(/shows the folder trust dialog[^]*Attach here\?/);
    terminal.type('\r');
    await terminal.shows(/❯.*No, exit/);
    terminal.type('\x1b[B');
    await terminal.shows(/❯.*Yes/);
    terminal.type('\r');
    assert.equal(await terminal.exited, 0);
    await terminal.shows(/Attach here\?[^]*\nHeard: Say hello\n/);
    assert.equal(box.model.requests.length, 1);
  });
});
