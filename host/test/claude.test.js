import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scriptOf } from '@crewd/conformance';
import { gate, requireVendors, sandbox, until } from './support/sandbox.js';
import { crewdInTerminal } from './support/terminal.js';

const PASTING = { adapters: { claude: { delivery: 'paste' } } };

describe('a real claude worker', () => {
  requireVendors();

  it('gives the scripted answer and the exact token counts, and leaves only the daemon', async () => {
    const usage = { inputTokens: 1234, cachedInputTokens: 200, outputTokens: 56 };
    const box = await sandbox({
      vendors: ['claude'],
      script: { 'Explain this repository': { text: 'It is small.', usage } },
    });
    const result = await box.json('run', 'claude', 'Explain this repository');
    const { costUsd, ...tokens } = result.usage;
    assert.deepEqual([result.resultText, result.outcome, tokens], ['It is small.', 'normal', usage]);
    assert.ok(costUsd > 0, 'its cost comes with its answer');
    assert.deepEqual(box.processes(), [box.daemonPid()]);
    assert.deepEqual(await box.states(result.runId), ['queued', 'starting', 'working', 'waitingUser', 'succeeded']);
    assert.deepEqual(
      box.model.requests.map(({ prompt }) => prompt.trim()),
      ['Explain this repository'],
    );
    assert.equal(box.git('status', '--porcelain', '--ignored'), '');
  });

  it('is adopted after a kill -9 of the daemon, with the turn that ended meanwhile journaled once', async () => {
    const reply = gate();
    const box = await sandbox({ vendors: ['claude'], script: { slowly: { text: 'Worth the wait.', after: reply } } });
    const { runId } = await box.json('run', 'claude', 'Answer slowly', '--detach');
    const { pid, vendorSessionId } = await box.runWhen(runId, 'it works', ({ state }) => state === 'working');
    assert.ok(!readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes('slowly'), 'the prompt is not in ps');
    await box.killDaemon();
    reply.open();
    const transcript = join(
      box.home,
      '.claude/projects',
      box.repository.replace(/[^A-Za-z0-9]/g, '-'),
      `${vendorSessionId}.jsonl`,
    );
    await until('the turn has ended', () => readFileSync(transcript, 'utf8').includes('turn_duration'));

    assert.equal((await box.crewd(['wait', runId])).stdout, 'Worth the wait.\n');
    await box.killDaemon();
    assert.equal((await box.json('show', runId)).pid, pid);
    assert.deepEqual(await box.payloads(runId, 'adapterTurnEvent'), [{ outcome: 'normal', turn: 1 }]);
    assert.equal((await box.payloads(runId, 'adapterProcessEvent')).length, 1);
    assert.equal(box.model.requests.length, 1);
  });

  it("starts from inside another agent's Herdr pane, without their markers", async () => {
    const box = await sandbox({ vendors: ['claude'] });
    box.model.script = scriptOf({
      Look: [{ tool: box.tools.shell('tr "\\0" "\\n" < /proc/$(cat pid)/environ > seen') }, { text: 'Done.' }],
    });
    const markers = {
      CLAUDECODE: '1',
      CLAUDE_CODE_ENTRYPOINT: 'cli',
      CLAUDE_CODE_SESSION_ID: 'outer',
      HERDR_ENV: '1',
      HERDR_PANE_ID: 'p1',
      TMUX: '/tmp/x,1,0',
    };
    Object.assign(box.env, markers);
    // No callerEnv, so it is the daemon's own environment that is filtered.
    const { runId } = await box.call('run/start', { adapter: 'claude', prompt: 'Look around' });
    box.write('pid', String((await box.json('show', runId)).pid));
    await box.json('approve', (await box.attention(runId, 'approval')).approvalId);
    assert.equal((await box.json('wait', runId)).resultText, 'Done.');
    const names = readFileSync(join(box.repository, 'seen'), 'utf8')
      .split('\n')
      .map((line) => line.split('=')[0]);
    assert.ok(names.includes('ANTHROPIC_BASE_URL'));
    assert.deepEqual(
      names.filter((name) => name in markers),
      [],
    );
  });

  it('clears the pasted prompt that its own interrupt put back, even if the daemon dies just then', async () => {
    const box = await sandbox({
      vendors: ['claude'],
      script: { forever: { after: gate() }, instead: { text: 'Steered.' } },
    });
    box.configure(PASTING);
    const { runId } = await box.json('run', 'claude', 'Think forever', '--detach');
    await box.runWhen(runId, 'it works', ({ state }) => state === 'working');
    const terminal = crewdInTerminal(box, ['attach', runId]);
    await terminal.shows(/esc to interrupt/);
    await box.call('message/send', { runId, kind: 'steer', payload: 'Do this instead' });
    await terminal.shows(/─\n❯\sThink forever/);
    await box.killDaemon();
    assert.equal((await box.json('wait', runId)).resultText, 'Steered.');
    assert.equal(box.model.requests.at(-1).prompt.trim(), 'Do this instead');
    await box.json('finish', runId);
    assert.ok((await box.json('show', runId)).usage.costUsd > 0, 'the cost that it states on exit');
  });

  it('may read, unasked, a prompt that is too long to paste', async () => {
    const box = await sandbox({ vendors: ['claude'] });
    box.configure(PASTING);
    box.model.script = ({ prompt, toolResults: [read] }) =>
      read
        ? { text: read }
        : { tool: { name: 'Read', input: { file_path: /\S+\.md/.exec(prompt)[0], offset: 30_001, limit: 1 } } };
    const file = box.write(join(box.root, 'long'), `${'More words.\n'.repeat(30_000)}The very end.`);
    assert.match(
      (await box.json('run', 'claude', '--prompt-file', file, '--timeout', '60')).resultText,
      /The very end\./,
    );
  });
});
