import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scriptOf } from '@crewd/conformance';
import { gate, isAlive, requireVendors, sandbox, until } from '../support/sandbox.js';
import { shareWorker } from '../support/shared-worker.js';
import { crewdInTerminal } from '../support/terminal.js';

const echo = ({ prompt }) => (/forever/.test(prompt) ? { after: gate() } : { text: `Heard: ${prompt.trim()}` });

describe("Claude Code's channel", () => {
  requireVendors();

  describe('in one conversation', () => {
    let box, runId, payloads;
    shareWorker('claude', (worker) => ({ box, runId, payloads } = worker));
    const ask = (text) => box.json('send', runId, '--wait', '--timeout', '60', '--', text);

    it('carries tabs, line ends and outer spaces exactly, and leads only a slash with a word', async () => {
      box.model.script = echo;
      const texts = ['  # Title\r\n\tindented \u2028 @README.md\n\n', '!ls', '/clear'];
      for (const text of texts) await ask(text);
      assert.deepEqual(
        box.model.requests.map(({ prompt }) => prompt),
        [texts[0], '!ls', 'Task: /clear'],
      );
      assert.match(
        (await box.crewd(['show', runId])).stdout,
        /^Delivery: +prompts go through the vendor's own channel/m,
      );
    });

    it('ends a running command with the turn that it interrupts', async () => {
      box.model.script = scriptOf({
        Sleep: { tool: box.tools.shell('echo $$ > pid; exec sleep 600') },
        Wake: { text: 'Up.' },
      });
      await box.json('send', runId, 'Sleep now');
      await box.json('approve', (await box.attention(runId, 'approval')).approvalId);
      const file = join(box.repository, 'pid');
      const pid = await until('it runs', () => existsSync(file) && Number(readFileSync(file, 'utf8')));
      await box.json('cancel', runId, '--scope', 'turn');
      await until('the command has ended', () => !isAlive(pid));
      assert.equal((await ask('Wake up')).resultText, 'Up.');
      assert.deepEqual(
        (await payloads('adapterTurnEvent')).map(({ outcome }) => outcome),
        ['interrupted', 'normal'],
      );
    });

    it("types one prompt after a person's Esc, waiting for their draft, and then goes back to the channel", async () => {
      box.model.script = echo;
      const terminal = crewdInTerminal(box, ['attach', runId]);
      await terminal.shows(/❯/);
      terminal.type('my draft');
      await terminal.shows(/my draft/);
      await box.json('send', runId, 'Think forever');
      await until('the model is asked', () => box.model.requests.length === 1);
      terminal.type('\x1b');
      assert.equal((await box.call('run/wait', { runId })).outcome, 'interrupted');
      const { messageId } = await box.json('send', runId, 'Say one');
      await box.attention(runId, 'draft');
      assert.match(terminal.visibleText(), /❯\smy draft/);
      terminal.type('\x15');
      await until('it is answered', async () => (await box.call('run/wait', { runId, messageId })).outcome);
      assert.equal((await ask('Say two')).resultText, 'Heard: Say two');
      assert.deepEqual(
        [
          box.model.requests.map(({ prompt }) => prompt.trim()),
          (await payloads('adapterDeliveryEvent')).map(({ via }) => via),
        ],
        [
          ['Think forever', 'Say one', 'Say two'],
          ['paste', 'channel'],
        ],
      );
      terminal.type('\x1d');
      await terminal.exited;
    });

    it("counts a resumed session's cost from the resume", async () => {
      box.model.script = echo;
      const cost = async () => (await box.json('show', runId)).usage.costUsd;
      const first = await cost();
      const turn = (await ask('Say one')).usage.costUsd - first;
      await box.crewd(['stop']);
      await ask('Say two');
      assert.ok(turn > 0);
      assert.equal(((await cost()) - first).toFixed(6), (2 * turn).toFixed(6));
    });
  });

  it("gives a subscription's reset time, until the next turn", async () => {
    const resetsAt = Math.ceil(Date.now() / 1000) * 1000 + 3_600_000;
    const script = { dry: { failure: 'quota', resetsAt }, again: { text: 'Back.' } };
    const box = await sandbox({ vendors: ['claude'], script });
    delete box.env.ANTHROPIC_AUTH_TOKEN;
    box.env.CLAUDE_CODE_OAUTH_TOKEN = 'dummy';
    const time = new Date(resetsAt).toISOString();
    assert.ok((await box.refusal('run', 'claude', 'Run dry', '--keep')).includes(`a quota ran out, until ${time}`));
    const [{ runId, quotaResetsAt }] = (await box.call('run/list')).runs;
    assert.equal(quotaResetsAt, time);
    assert.equal((await box.json('send', runId, 'Try again', '--wait', '--timeout', '30')).resultText, 'Back.');
    assert.equal((await box.json('show', runId)).quotaResetsAt, undefined);
  });

  for (const setup of ['refusing-hook', 'paste-refusing-hook']) {
    it(`exits 1 with the reason of a hook that refuses the first prompt, in the set-up ${setup}`, async () => {
      const box = await sandbox({ vendors: ['claude'], setup, script: echo });
      box.configure({ adapters: { claude: box.userSetup.config } });
      const { word, reason } = box.userSetup.refusingHook;
      assert.ok((await box.refusal('run', 'claude', `Say ${word}`, '--keep')).includes(reason));
      const [{ runId, state, attention }] = (await box.call('run/list')).runs;
      assert.deepEqual([state, attention.kind], ['waitingUser', 'refused']);
      await box.json('send', runId, 'Say hello', '--wait', '--timeout', '60');
      assert.deepEqual(
        box.model.requests.map(({ prompts }) => prompts.map((prompt) => prompt.trim())),
        [['Say hello']],
      );
    });
  }
});
