import assert from 'node:assert/strict';
import { chmodSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { gate, requireVendors, sandbox, until } from '../support/sandbox.js';
import { crewdInTerminal } from '../support/terminal.js';

const echo = ({ prompt }) => ({ text: `Heard: ${prompt.trim().slice(0, 40)}` });
const WORKFLOW = `export const meta = { name: 'w', description: 'Two steps', phases: [] };
await agent('Do the first job'); return await agent('Do the second job');`;

/** Types a slash command in the worker's pane. */
async function command(terminal, line) {
  terminal.type(`\x1b[200~${line}\x1b[201~`);
  await until('it is drawn', () => terminal.visibleText().includes(line));
  terminal.type('\r');
}

describe('the real Claude Code', () => {
  requireVendors();

  it('has prompts pasted when its hooks module does not load, unless the channel is required', async () => {
    const box = await sandbox({ vendors: ['claude'], script: echo });
    const withoutPlugins = 'for word; do shift; case $word in --plugin-dir=*) ;; *) set -- "$@" "$word" ;; esac; done';
    const bin = box.write(join(box.root, 'older-claude'), `#!/bin/sh\n${withoutPlugins}\nexec claude "$@"\n`);
    chmodSync(bin, 0o755);
    box.configure({ adapters: { claude: { bin } } });
    const { runId, resultText } = await box.json('run', 'claude', 'Say hello');
    assert.equal(resultText, 'Heard: Say hello');
    const why = /prompts are pasted, because Crew's hooks module did not load/;
    assert.match((await box.crewd(['show', runId])).stdout, why);
    assert.match((await box.crewd(['doctor'])).stdout, why);

    box.configure({ adapters: { claude: { bin, delivery: 'channel' } } });
    assert.match(await box.refusal('run', 'claude', 'Say more'), /did not load.*adapters.claude.delivery is "channel"/);
    assert.equal(box.model.requests.length, 1);
  });

  it('takes the largest prompt through its channel', async () => {
    const box = await sandbox({ vendors: ['claude'], script: echo });
    const text = 'Sixteen letters\n'.repeat(65_536);
    await box.json('run', 'claude', '--prompt-file', box.write(join(box.root, 'long'), text));
    assert.ok(box.model.requests[0].prompt === text);
  });

  it('holds its prompt behind a start-up dialog that follows the hello', async () => {
    const box = await sandbox({ vendors: ['claude'], script: echo });
    box.write(join(box.home, '.claude/settings.json'), '{"permissions":{"defaultMode":"bypassPermissions"}}');
    const { runId } = await box.json('run', 'claude', 'Say hello', '--detach');
    assert.match((await box.attention(runId, 'dialog')).detail, /default permission mode/);
    assert.deepEqual(box.model.requests, []);
    const terminal = crewdInTerminal(box, ['attach', runId]);
    await terminal.shows(/esc to decline/);
    terminal.type('\x1b');
    assert.equal((await box.json('wait', runId, '--timeout', '60')).resultText, 'Heard: Say hello');
  });

  it('does not take up its work unasked when a usage limit is renewed', async () => {
    const script = { dry: { failure: 'quota', resetsAt: Date.now() + 20_000 } };
    const box = await sandbox({ vendors: ['claude'], script });
    delete box.env.ANTHROPIC_AUTH_TOKEN;
    box.env.CLAUDE_CODE_OAUTH_TOKEN = 'dummy';
    const { runId } = await box.json('run', 'claude', 'Run dry', '--detach');
    const terminal = crewdInTerminal(box, ['attach', runId]);
    // Claude Code waits a minute or two past the reset.
    await until('it has tried to go on', () => /only when it is sent a message/.test(terminal.text()), 240_000);
    assert.deepEqual([box.model.requests.length, (await box.json('show', runId)).turns], [1, 1]);
  });

  it('keeps its channel when a person reloads the plugins', async () => {
    const box = await sandbox({ vendors: ['claude'], script: echo });
    const { runId } = await box.json('run', 'claude', 'Say one', '--keep');
    const terminal = crewdInTerminal(box, ['attach', runId]);
    await terminal.shows(/Heard: Say one/);
    await command(terminal, '/reload-plugins');
    await terminal.shows(/Reloaded/);
    assert.equal((await box.json('send', runId, 'Say two', '--wait', '--timeout', '60')).resultText, 'Heard: Say two');
    assert.deepEqual([box.model.requests.length, (await box.json('show', runId)).delivery.via], [2, 'channel']);
  });

  for (const delivery of ['channel', 'paste']) {
    it(`is followed into another directory, with prompts by ${delivery}`, async () => {
      const box = await sandbox({ vendors: ['claude'], script: echo });
      box.configure({ adapters: { claude: { delivery } } });
      mkdirSync(join(box.repository, 'inner'));
      const { runId } = await box.json('run', 'claude', 'Say one', '--keep');
      const terminal = crewdInTerminal(box, ['attach', runId]);
      await terminal.shows(/Heard: Say one/);
      await command(terminal, '/cd inner');
      await terminal.shows(/Moved to/);
      assert.equal(
        (await box.json('send', runId, 'Say two', '--wait', '--timeout', '60')).resultText,
        'Heard: Say two',
      );
      assert.deepEqual(
        await box.payloads(runId, 'adapterTurnEvent'),
        [1, 2].map((turn) => ({ outcome: 'normal', turn })),
      );
    });

    it(`keeps a turn open while its workflow runs, with prompts by ${delivery}`, async () => {
      const box = await sandbox({ vendors: ['claude'] });
      box.configure({ adapters: { claude: { delivery, extraArgs: ['--allowedTools=Workflow'] } } });
      const second = gate();
      box.model.script = ({ prompts, step, body }) => {
        if (prompts.some((prompt) => prompt.includes('first job'))) return { text: 'One.' };
        if (prompts.some((prompt) => prompt.includes('second job'))) return { text: 'Two.', after: second };
        if (JSON.stringify(body.messages).includes('<status>completed')) return { text: 'All done.' };
        return step === 0 ? { tool: { name: 'Workflow', input: { script: WORKFLOW } } } : { text: 'Started it.' };
      };
      const { runId } = await box.json('run', 'claude', 'Use a workflow', '--detach');
      const said = async () => (await box.payloads(runId, 'adapterMessageEvent')).length > 0;
      await until('the main agent has replied', said);
      // Longer than any wait of the host's or the adapter's for a turn that goes on.
      assert.equal((await box.call('run/wait', { runId, timeoutMs: 5_000 })).timedOut, true);
      second.open();
      assert.equal((await box.json('wait', runId, '--timeout', '60')).resultText, 'All done.');
    });
  }
});
